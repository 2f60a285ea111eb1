# On a tag such as v0.1.0: a signed image, a bundle and a registry entry for each server, then a
# release with the wheels and bundles. The repository variable IMAGE_REGISTRY is the images' host.
name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  test:
    uses: ./.github/workflows/test.yaml

  # Runs before anything is pushed, so that a wrong tag or IMAGE_REGISTRY publishes nothing.
  build:
    runs-on: ubuntu-latest
    outputs:
      servers: ${{ steps.build.outputs.servers }}
      prefix: ${{ steps.build.outputs.prefix }}
      version: ${{ steps.build.outputs.version }}
    steps:
      - uses: actions/checkout@v5
      - uses: astral-sh/setup-uv@v7
      - name: Build the wheels, the bundles and the registry entries
        id: build
        env:
          IMAGE_REGISTRY: ${{ vars.IMAGE_REGISTRY }}
        run: |
          : "${IMAGE_REGISTRY:?Set this repository variable to the host of the images}"
          version=${GITHUB_REF_NAME#v}
          prefix="$IMAGE_REGISTRY/${GITHUB_REPOSITORY_OWNER,,}/toolcrib"
          uv build --all-packages --wheel
          scripts/bundle --output dist
          for server in $(basename -a servers/*/); do
            uv run scripts/server_json.py "$server" "$GITHUB_REPOSITORY" "$prefix-$server:$version" \
              --bundle "dist/toolcrib-$server.mcpb" > "dist/$server.server.json"
            jq -e --arg version "$version" '.version == $version' "dist/$server.server.json"
          done
          servers=$(basename -a servers/*/ | jq -Rnc '[inputs, "serve"]')
          printf 'servers=%s\nprefix=%s\nversion=%s\n' "$servers" "$prefix" "$version" >> "$GITHUB_OUTPUT"
      - uses: actions/upload-artifact@v4
        with:
          name: dist
          path: dist

  image:
    needs: [test, build]
    strategy:
      matrix:
        server: ${{ fromJSON(needs.build.outputs.servers) }}
    runs-on: ubuntu-latest
    permissions:
      contents: read
      packages: write
      id-token: write # For keyless signing.
    env:
      IMAGE: ${{ needs.build.outputs.prefix }}-${{ matrix.server }}
    steps:
      - uses: actions/checkout@v5
      - uses: sigstore/cosign-installer@v3
      - uses: docker/setup-qemu-action@v3
      - uses: docker/setup-buildx-action@v3
      - uses: docker/login-action@v3
        with:
          registry: ${{ vars.IMAGE_REGISTRY }}
          username: ${{ vars.IMAGE_REGISTRY_USER || github.actor }}
          password: ${{ vars.IMAGE_REGISTRY_USER && secrets.IMAGE_REGISTRY_TOKEN || github.token }}
      - uses: docker/build-push-action@v6
        id: push
        with:
          context: .
          file: docker/Dockerfile
          platforms: linux/amd64,linux/arm64
          push: true
          tags: ${{ env.IMAGE }}:${{ needs.build.outputs.version }}
          build-args: |
            SERVER=${{ matrix.server }}
            VERSION=${{ needs.build.outputs.version }}
            REVISION=${{ github.sha }}
            SOURCE=${{ github.server_url }}/${{ github.repository }}
            NAMESPACE=io.github.${{ github.repository_owner }}
      - name: Sign the image by digest
        env:
          DIGEST: ${{ steps.push.outputs.digest }}
        run: cosign sign --yes "$IMAGE@$DIGEST"

  release:
    needs: image
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          name: dist
      - run: gh release create "$GITHUB_REF_NAME" --generate-notes ./*.whl ./*.mcpb ./*.server.json
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}

  registry:
    needs: release
    runs-on: ubuntu-latest
    permissions:
      id-token: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          name: dist
      - name: Get the MCP registry's publisher
        run: |
          gh release download --repo modelcontextprotocol/registry \
            --pattern mcp-publisher_linux_amd64.tar.gz --output - | tar xz mcp-publisher
        env:
          GH_TOKEN: ${{ github.token }}
      - name: Publish each entry
        run: |
          ./mcp-publisher login github-oidc
          for entry in *.server.json; do
            cp "$entry" server.json
            ./mcp-publisher publish
          done
