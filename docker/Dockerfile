# One image for each server. From the repository's root:
#   docker build -f docker/Dockerfile --build-arg SERVER=filesystem -t toolcrib-filesystem .
# SERVER=serve builds `toolcrib serve` with every server.
# BASE is any Debian image with Python 3.11 or later and its venv module.
ARG BASE=python:3.13-slim

FROM ${BASE} AS build
ARG SERVER
ARG EXTRAS=""
WORKDIR /source
RUN : "${SERVER:?Give --build-arg SERVER=NAME}" && python3 -m venv /opt/toolcrib
ENV PATH=/opt/toolcrib/bin:$PATH
COPY docker/constraints.txt ./
COPY shared shared
COPY cli cli
COPY servers servers
# Google's client describes all of its APIs, in about 100 MB; only Drive's is used.
RUN if [ "${SERVER}" = serve ]; then set -- ./cli ./servers/*/; \
    else set -- "./servers/${SERVER}${EXTRAS:+[${EXTRAS}]}"; fi \
    && pip install --no-cache-dir --no-compile --constraint constraints.txt ./shared "$@" \
    && pip uninstall --yes pip setuptools \
    && find /opt/toolcrib -path '*/discovery_cache/documents/*' ! -name drive.v3.json -delete \
    && python3 -m compileall -q --invalidation-mode unchecked-hash /opt/toolcrib/lib \
    && python3 -c 'from importlib.metadata import entry_points; print(*{name for entry in entry_points(group="toolcrib.servers") for name in entry.load().system_packages})' \
        >/opt/toolcrib/system-packages

FROM ${BASE}
ARG SERVER
# The official base has no bytecode for the standard library, and a read-only root cannot gain it.
RUN python3 -m compileall -q -x '/(site-packages|test|tests|idlelib)/' \
        "$(python3 -c 'import sysconfig; print(sysconfig.get_path("stdlib"))')" \
    && useradd --uid 10001 --user-group --no-log-init --home-dir /home/toolcrib toolcrib \
    && install -d -m 0755 /home/toolcrib \
    && install -d -m 1777 /state \
    && ln -s "/opt/toolcrib/bin/toolcrib-${SERVER}" /usr/local/bin/toolcrib-server
COPY --from=build /opt/toolcrib/system-packages /opt/toolcrib/
# A mounted repository has another owner, and ssh rejects a user id that it cannot look up.
# This comes after useradd, to which libnss-unknown would make every id look taken.
# Debian keeps only the newest version of a package, so a pin would soon break the build.
# hadolint ignore=DL3008,SC2086
RUN packages="$(cat /opt/toolcrib/system-packages)" \
    && if [ ! -d /usr/share/zoneinfo ]; then packages="${packages} tzdata"; fi \
    && if [ -n "${packages}" ]; then \
        apt-get update \
        && apt-get install --yes --no-install-recommends ${packages} \
        && rm -rf /var/lib/apt/lists/*; \
    fi \
    && if command -v git-lfs; then \
        git config --system safe.directory '*' && git lfs install --system --skip-repo; \
    fi
COPY --from=build /opt/toolcrib /opt/toolcrib
COPY LICENSE /opt/toolcrib/

ARG VERSION=development
ARG REVISION=""
ARG SOURCE=""
ARG NAMESPACE=local
LABEL org.opencontainers.image.title="toolcrib-${SERVER}" \
      org.opencontainers.image.description="toolcrib's ${SERVER} MCP server" \
      org.opencontainers.image.licenses="MIT" \
      org.opencontainers.image.version="${VERSION}" \
      org.opencontainers.image.revision="${REVISION}" \
      org.opencontainers.image.source="${SOURCE}" \
      io.modelcontextprotocol.server.name="${NAMESPACE}/toolcrib-${SERVER}"

ENV HOME=/home/toolcrib TOOLCRIB_HOME=/state TMPDIR=/state TOOLCRIB_HOST=0.0.0.0 \
    TOOLCRIB_IN_CONTAINER=1
USER 10001:10001
VOLUME /state
EXPOSE 8000
# A symlink to the server's own command, since this form cannot expand a build argument.
ENTRYPOINT ["toolcrib-server"]
