# This image has the compilers, make and Perl that librdkafka and OpenSSL need.
FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/source/target \
    cargo build --release --locked && strip -o /isoline target/release/isoline

FROM debian:bookworm-slim
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /isoline /usr/local/bin/
COPY LICENSE NOTICE /usr/share/doc/isoline/
ENV SSL_CERT_FILE=/etc/ssl/certs/ca-certificates.crt
# A number, so that Kubernetes can tell that it is not root.
USER 65532:65532
# The coordinator, the worker and the sink.
EXPOSE 7420 7421 7422
ENTRYPOINT ["isoline"]
CMD ["--help"]
