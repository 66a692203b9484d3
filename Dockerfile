# The official PostgreSQL image, with cdc_decoder installed and set up. Parquet and Iceberg are left
# out, since Debian has no libduckdb. The maintainers have not built this image.
#
#   docker build --build-arg PG_MAJOR=17 --tag postgres-cdc .
ARG PG_MAJOR=18

FROM postgres:$PG_MAJOR-bookworm AS build
RUN apt-get update && apt-get install -y --no-install-recommends \
    gcc make libc6-dev pkg-config "postgresql-server-dev-$PG_MAJOR" libkrb5-dev librdkafka-dev \
    libssl-dev zlib1g-dev libdeflate-dev libmariadb-dev libnats-dev libcurl4-openssl-dev
COPY . /source
RUN make -C /source clean && make -C /source -j "$(nproc)" && make -C /source install DESTDIR=/installed

FROM postgres:$PG_MAJOR-bookworm
RUN apt-get update && apt-get install -y --no-install-recommends \
    ca-certificates librdkafka1 libdeflate0 libmariadb3 libnats3.4 libcurl4 \
    && rm -rf /var/lib/apt/lists/*
COPY --from=build /installed /
CMD ["postgres", "-c", "wal_level=logical", "-c", "shared_preload_libraries=cdc_decoder"]
