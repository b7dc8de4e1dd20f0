# Needs a Secret named runkeel, with RUNKEEL_DATABASE_URL, RUNKEEL_BROKER_URL and OPENAI_API_KEY.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources:
  - migrate.yaml
  - worker.yaml
  - scraping.yaml # Needs the Prometheus Operator.
  - autoscaling.yaml # Needs KEDA.

images:
  - name: runkeel
    newName: registry.example.com/agents # Yours: deploy/Dockerfile, with your agents added.
    newTag: "1"

configMapGenerator:
  - name: runkeel
    literals:
      - AGENTS=runkeel_examples.workshop # The module to serve.
      - RUNKEEL_HTTP_HOST=0.0.0.0
      - RUNKEEL_CONCURRENCY=200
      - RUNKEEL_GRACE_SECONDS=65 # More than the time-out of a tool, so that a deploy cuts none off.

labels:
  - pairs:
      app.kubernetes.io/part-of: runkeel
    includeTemplates: true
