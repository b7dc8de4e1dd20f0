# From the repository's root: docker build --file deploy/Dockerfile --tag runkeel .
FROM python:3.11-slim AS build
# For example: --build-arg EXTRAS=console,gateway,otel,rabbitmq
ARG EXTRAS=console,gateway,otel
WORKDIR /src
COPY . .
RUN python -m venv /opt/runkeel && /opt/runkeel/bin/pip install --no-cache-dir ".[${EXTRAS}]"

FROM python:3.11-slim
COPY --from=build /opt/runkeel /opt/runkeel
RUN useradd --uid 10001 --user-group --create-home --home-dir /app runkeel
ENV PATH=/opt/runkeel/bin:$PATH PYTHONUNBUFFERED=1 RUNKEEL_HTTP_HOST=0.0.0.0
# A number, so that Kubernetes can tell that it is not root.
USER 10001:10001
WORKDIR /app
EXPOSE 9464
ENTRYPOINT ["runkeel"]
CMD ["--help"]
