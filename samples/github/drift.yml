# Fails each night on which the broker differs from the files. Put the repository that holds sprmq in place of your-org/sprmq.
name: Topology drift
on:
  schedule:
    - cron: 17 3 * * *
  workflow_dispatch:
permissions:
  contents: read
jobs:
  drift:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: your-org/sprmq@v1
        with:
          mode: drift
          topology_file: topology
          management_url: ${{ vars.RABBITMQ_MANAGEMENT_URL }}
          username: ${{ vars.RABBITMQ_USERNAME }}
          password: ${{ secrets.RABBITMQ_PASSWORD }}
