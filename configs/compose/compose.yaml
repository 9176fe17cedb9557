# The demo's shop on PostgreSQL, reachable only through Pactgate. See docs/operations.md.
name: pactgate

services:
  postgres:
    image: postgres:15-bookworm
    environment:
      POSTGRES_DB: shop
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set a password for the superuser}
      READER_PASSWORD: ${READER_PASSWORD:?set a password for shop_reader}
    volumes:
      - ./load-shop.sh:/docker-entrypoint-initdb.d/load-shop.sh:ro
      - ../postgres:/configs/postgres:ro
      - ../demo:/configs/demo:ro
      - data:/var/lib/postgresql/data
    networks: [engine]
    healthcheck:
      # Over TCP, which stays closed until the shop is loaded.
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, postgres, -d, shop]
      interval: 2s
      retries: 30

  pactgate:
    build: ../..
    command: [serve, --config, /configs/compose/pactgate.yaml]
    environment:
      READER_PASSWORD: ${READER_PASSWORD:?set a password for shop_reader}
      ANA_PASSWORD: ${ANA_PASSWORD:?set a password for ana}
      PACTGATE_MASK_KEY: ${PACTGATE_MASK_KEY:?set a long random key}
      PACTGATE_LOG_FORMAT: json
    volumes:
      # Folders, because a mounted file does not follow an editor's rename.
      - .:/configs/compose:ro
      - ../demo/contracts:/configs/demo/contracts:ro
      - ../demo/policies:/configs/demo/policies:ro
      - state:/var/lib/pactgate
    # On loopback only, since this example has no TLS.
    ports: ["127.0.0.1:6543:6543", "127.0.0.1:6544:6544"]
    networks: [clients, engine]
    depends_on:
      postgres: {condition: service_healthy}
    healthcheck:
      # The image has no HTTP client, but bash can open a socket.
      test:
        - CMD
        - bash
        - -c
        - exec 3<>/dev/tcp/127.0.0.1/6544 && printf 'GET /readyz HTTP/1.0\r\n\r\n' >&3 && head -n 1 <&3 | grep -q ' 200 '
      interval: 5s
    # Longer than `drain_timeout`.
    stop_grace_period: 30s
    ulimits:
      nofile: 16384
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]

networks:
  clients:
  engine: {internal: true}

volumes:
  data:
  state:
