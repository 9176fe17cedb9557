FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
RUN cargo build --locked --release --bin pactgate

FROM debian:bookworm-slim
RUN useradd --uid 10001 --user-group --no-create-home --shell /usr/sbin/nologin pactgate \
    && install -d -o pactgate -g pactgate -m 0750 /var/lib/pactgate
# The system's roots, for engines and identity providers behind TLS.
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /src/target/release/pactgate /usr/local/bin/
# By number, so that Kubernetes can tell that it is not root.
USER 10001:10001
WORKDIR /etc/pactgate
VOLUME /var/lib/pactgate
EXPOSE 6543 6544
ENTRYPOINT ["pactgate"]
CMD ["serve"]
