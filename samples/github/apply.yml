# Applies what was merged. Put the repository that holds sprmq in place of your-org/sprmq.
name: Topology apply
on:
  push:
    branches: [main]
    paths: [topology/**]
permissions:
  contents: read
concurrency: topology
jobs:
  apply:
    runs-on: ubuntu-latest
    environment: production
    steps:
      - uses: actions/checkout@v4
      - uses: your-org/sprmq/actions/apply@v1
        with:
          topology_file: topology
          management_url: ${{ vars.RABBITMQ_MANAGEMENT_URL }}
          username: ${{ vars.RABBITMQ_USERNAME }}
          password: ${{ secrets.RABBITMQ_PASSWORD }}
