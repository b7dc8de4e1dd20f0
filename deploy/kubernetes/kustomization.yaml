# Needs a Secret named runkeel, with RUNKEEL_DATABASE_URL, RUNKEEL_BROKER_URL and OPENAI_API_KEY.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

namespace: default # Yours. Set it here, and not with kubectl: the autoscaler's query needs it.

resources:
  - migrate.yaml
  - worker.yaml
  - gateway.yaml
  - scraping.yaml # Needs the Prometheus Operator.
  - autoscaling.yaml # Needs KEDA.

replicas:
  # Off. To turn it on, give it 2, a user with a token, and 16 more database connections.
  - { name: runkeel-gateway, count: 0 }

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

secretGenerator:
  - name: runkeel-gateway-users
    files: [users.yaml=gateway-users.yaml]
    options: { disableNameSuffixHash: true } # So that a change of users cuts no stream.

labels:
  - pairs:
      app.kubernetes.io/part-of: runkeel
    includeTemplates: true

# Puts the namespace between the first two quotes of the autoscaler's query.
replacements:
  - source: { kind: Deployment, name: runkeel-worker, fieldPath: metadata.namespace }
    targets:
      - select: { kind: ScaledObject }
        fieldPaths: [spec.triggers.0.metadata.query]
        options: { delimiter: '"', index: 1 }
