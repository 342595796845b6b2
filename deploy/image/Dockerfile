# From the top of the repository:
#   docker build -f deploy/image/Dockerfile -t farside:0.1.0 .
#   docker build -f deploy/image/Dockerfile -t farside-sdk:0.1.0 --target sdk .
# With --build-context packages=build/packages it takes the result of `make package`.
ARG BASE=debian:bookworm-slim

FROM $BASE AS build
WORKDIR /src
COPY . .
RUN apt-get update && apt-get install -y --no-install-recommends make && make package

FROM scratch AS packages
COPY --from=build /src/build/packages/*.deb /

FROM $BASE AS installed
RUN --mount=from=packages,target=/packages \
    apt-get update \
    && apt-get install -y --no-install-recommends /packages/farside_*.deb \
    && rm -rf /var/lib/apt/lists/* /var/cache/apt/archives/*.deb \
    && useradd --uid 10001 --user-group --create-home farside

# For the stage that builds a program; see Dockerfile.heat.
FROM installed AS sdk
RUN apt-get update \
    && apt-get install -y --no-install-recommends g++ make cmake pkgconf \
    && rm -rf /var/lib/apt/lists/* /var/cache/apt/archives/*.deb

FROM installed AS runtime
USER 10001:10001
WORKDIR /home/farside
ENTRYPOINT ["farside"]
CMD ["--help"]
