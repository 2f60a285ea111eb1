# The servers over HTTP, on this machine's loopback. Run docker/prepare first; see docs/docker.md.
name: toolcrib

x-server: &server
  pull_policy: build
  user: ${USER_IDS:?Run docker/prepare first}
  read_only: true
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  mem_limit: 1g
  restart: unless-stopped
  secrets: [auth-token]
  volumes: ["state:/state"]
  healthcheck:
    test:
      - CMD
      - python3
      - -c
      - import http.client as h; c = h.HTTPConnection("127.0.0.1", 8000); c.request("GET", "/healthz"); assert c.getresponse().status == 200
    interval: 15s
    timeout: 5s
    start_period: 20s

x-build: &build
  context: ..
  dockerfile: docker/Dockerfile

x-environment: &environment
  TZ: ${TZ:-UTC}
  TOOLCRIB_TRANSPORT: http
  TOOLCRIB_AUTH_TOKEN_FILE: /run/secrets/auth-token

services:
  filesystem:
    <<: *server
    image: toolcrib-filesystem
    build: {<<: *build, args: {SERVER: filesystem}}
    ports: ["127.0.0.1:8001:8000"]
    command: [/data/files]
    environment: {<<: *environment, TOOLCRIB_ALLOWED_HOST: filesystem}
    volumes: ["state:/state", "${FILES:-./data/files}:/data/files"]

  notes:
    <<: *server
    image: toolcrib-notes
    build: {<<: *build, args: {SERVER: notes}}
    ports: ["127.0.0.1:8002:8000"]
    command: [/data/vault]
    environment: {<<: *environment, TOOLCRIB_ALLOWED_HOST: notes}
    volumes: ["state:/state", "${VAULT:-./data/vault}:/data/vault"]

  git:
    <<: *server
    image: toolcrib-git
    build: {<<: *build, args: {SERVER: git}}
    ports: ["127.0.0.1:8003:8000"]
    command: [/data/repositories]
    environment: {<<: *environment, TOOLCRIB_ALLOWED_HOST: git}
    volumes:
      - state:/state
      - ${REPOSITORIES:-./data/repositories}:/data/repositories
      - type: bind
        source: ./data/git-config
        target: /home/toolcrib/.config/git
        read_only: true
        bind: {create_host_path: false}

  postgres:
    <<: *server
    image: toolcrib-postgres
    build: {<<: *build, args: {SERVER: postgres}}
    ports: ["127.0.0.1:8004:8000"]
    environment:
      <<: *environment
      TOOLCRIB_ALLOWED_HOST: postgres
      DATABASE_URL_FILE: /run/secrets/database-url
    secrets: [auth-token, database-url]
    depends_on:
      database: {condition: service_healthy}

  github:
    <<: *server
    profiles: [github]
    image: toolcrib-github
    build: {<<: *build, args: {SERVER: github}}
    ports: ["127.0.0.1:8005:8000"]
    environment:
      <<: *environment
      TOOLCRIB_ALLOWED_HOST: github
      GITHUB_PERSONAL_ACCESS_TOKEN_FILE: /run/secrets/github-token
    secrets: [auth-token, github-token]

  sentry:
    <<: *server
    profiles: [sentry]
    image: toolcrib-sentry
    build: {<<: *build, args: {SERVER: sentry}}
    ports: ["127.0.0.1:8006:8000"]
    environment:
      <<: *environment
      TOOLCRIB_ALLOWED_HOST: sentry
      SENTRY_ACCESS_TOKEN_FILE: /run/secrets/sentry-token
    secrets: [auth-token, sentry-token]

  drive:
    <<: *server
    profiles: [drive]
    image: toolcrib-drive
    build: {<<: *build, args: {SERVER: drive}}
    ports: ["127.0.0.1:8007:8000"]
    environment:
      <<: *environment
      TOOLCRIB_ALLOWED_HOST: drive
      GOOGLE_DRIVE_CREDENTIALS_FILE: /run/secrets/drive-credentials
    secrets: [auth-token, drive-credentials]

  slack:
    <<: *server
    profiles: [slack]
    image: toolcrib-slack
    build: {<<: *build, args: {SERVER: slack}}
    ports: ["127.0.0.1:8008:8000"]
    environment:
      <<: *environment
      TOOLCRIB_ALLOWED_HOST: slack
      SLACK_BOT_TOKEN_FILE: /run/secrets/slack-token
    secrets: [auth-token, slack-token]

  linear:
    <<: *server
    profiles: [linear]
    image: toolcrib-linear
    build: {<<: *build, args: {SERVER: linear}}
    ports: ["127.0.0.1:8009:8000"]
    environment:
      <<: *environment
      TOOLCRIB_ALLOWED_HOST: linear
      LINEAR_API_KEY_FILE: /run/secrets/linear-key
    secrets: [auth-token, linear-key]

  database:
    image: postgres:18
    restart: unless-stopped
    environment:
      POSTGRES_DB: shop
      POSTGRES_PASSWORD_FILE: /run/secrets/database-owner-password
      READER_PASSWORD_FILE: /run/secrets/database-reader-password
    secrets: [database-owner-password, database-reader-password]
    volumes:
      - database:/var/lib/postgresql
      - ./sample-database.sql:/docker-entrypoint-initdb.d/sample.sql:ro
    healthcheck:
      # Over TCP, since the socket already responds while the sample is being loaded.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=postgres]
      interval: 5s
      retries: 12

volumes:
  # Not the host entries' toolcrib-state, which `down --volumes` would then delete.
  state: {}
  database: {}

secrets:
  auth-token: {file: ./secrets/auth-token}
  database-url: {file: ./secrets/database-url}
  database-owner-password: {file: ./secrets/database-owner-password}
  database-reader-password: {file: ./secrets/database-reader-password}
  github-token: {file: ./secrets/github-token}
  sentry-token: {file: ./secrets/sentry-token}
  drive-credentials: {file: ./secrets/drive-credentials}
  slack-token: {file: ./secrets/slack-token}
  linear-key: {file: ./secrets/linear-key}
