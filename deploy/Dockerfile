# From the top of the checkout: docker build -f deploy/Dockerfile -t frazil .
FROM mambaorg/micromamba:2-debian12-slim AS build
USER root
RUN apt-get update && apt-get install -y --no-install-recommends make && rm -rf /var/lib/apt/lists/*
WORKDIR /src
COPY . .
RUN make package && mkdir /opt/frazil && \
    tar -xzf build/dist/frazil-*.tar.gz -C /opt/frazil --strip-components 1

FROM debian:12-slim
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates tzdata && \
    rm -rf /var/lib/apt/lists/* && \
    useradd --uid 10001 --create-home --home-dir /var/lib/frazil frazil
COPY --from=build /opt/frazil /opt/frazil
ENV PATH=/opt/frazil/bin:$PATH
USER 10001
WORKDIR /var/lib/frazil
EXPOSE 6875 6876
ENTRYPOINT ["frazil"]
# It needs FRAZIL_PASSWORD.
CMD ["serve", "--listen", "0.0.0.0"]
