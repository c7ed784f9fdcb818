# Set SPRMQ_IMAGE, SPHERE_RABBITMQ_MANAGEMENT_URL, SPHERE_RABBITMQ_USERNAME and
# SPHERE_RABBITMQ_PASSWORD (masked) in the project's CI/CD variables.
# The image has no shell for GitLab's scripts, so the job starts it with Docker.
.sprmq:
  image: docker:28
  services: [docker:28-dind]
  variables:
    DOCKER_TLS_CERTDIR: /certs
  script:
    - >-
      docker run --rm --read-only --volume "$CI_PROJECT_DIR/topology:/topology:ro"
      --env SPHERE_RABBITMQ_TOPOLOGY_FILE=/topology --env SPHERE_RABBITMQ_MODE
      --env SPHERE_RABBITMQ_MANAGEMENT_URL --env SPHERE_RABBITMQ_USERNAME --env SPHERE_RABBITMQ_PASSWORD
      "$SPRMQ_IMAGE"

topology-plan:
  extends: .sprmq
  stage: test
  variables:
    SPHERE_RABBITMQ_MODE: plan
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"

topology-apply:
  extends: .sprmq
  stage: deploy
  resource_group: topology
  variables:
    SPHERE_RABBITMQ_MODE: apply
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
