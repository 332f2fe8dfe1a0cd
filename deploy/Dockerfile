# From the repository's root: docker build -f deploy/Dockerfile -t claw .
# This image has never been built; see docs/guide/deploy.md.
FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
RUN cargo build --release --locked

FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 1000 --home-dir /data claw \
    && install -d -o claw -g claw -m 0700 /data
COPY --from=build /src/target/release/claw /usr/local/bin/claw
USER claw
ENV CLAW_HOME=/data CLAW_CACHE=/data/cache
VOLUME /data
EXPOSE 7878
ENTRYPOINT ["claw"]
CMD ["gateway"]
