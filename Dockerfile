# Untried: this has never been built, for want of a container engine. The package that it installs is tested.
# docs/operations.md says how to run it.
FROM debian:12 AS build
WORKDIR /src
COPY . .
RUN scripts/package

FROM debian:12-slim
COPY --from=build /src/build/release/weir_*.deb /tmp/
RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends /tmp/weir_*.deb \
    && rm -rf /tmp/weir_*.deb /var/lib/apt/lists/*
USER weir
WORKDIR /var/lib/weir-exports
VOLUME /var/lib/weir
EXPOSE 1883 9883
ENTRYPOINT ["weir"]
CMD ["serve", "/etc/weir/rules.sql", "-c", "/etc/weir/weir.toml", "--data", "/var/lib/weir"]
