# Shows on a pull request what merging it would change. Put the repository that holds sprmq in place of your-org/sprmq.
name: Topology plan
on:
  pull_request:
    paths: [topology/**]
permissions:
  contents: read
  pull-requests: write
jobs:
  plan:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - id: plan
        uses: your-org/sprmq@v1
        with:
          # A fork gets no secrets, so its files are only validated.
          mode: ${{ github.event.pull_request.head.repo.fork && 'validate' || 'plan' }}
          topology_file: topology
          management_url: ${{ vars.RABBITMQ_MANAGEMENT_URL }}
          username: ${{ vars.RABBITMQ_USERNAME }}
          password: ${{ secrets.RABBITMQ_PASSWORD }}
      - name: Comment
        if: ${{ !cancelled() && steps.plan.outputs.markdown && !github.event.pull_request.head.repo.fork }}
        env: # never inside the script: the text holds names from the pull request
          BODY: ${{ steps.plan.outputs.markdown }}
          NUMBER: ${{ github.event.number }}
          GH_TOKEN: ${{ github.token }}
        run: gh pr comment "$NUMBER" --body "$BODY" --edit-last --create-if-none
