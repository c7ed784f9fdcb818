# Each step fails the job unless it does as its inputs say.
on: push
jobs:
  sprmq:
    runs-on: ubuntu-latest
    env:
      SPHERE_RABBITMQ_TOPOLOGY_FILE: topology
      SPHERE_RABBITMQ_MANAGEMENT_URL: ${{ vars.RABBITMQ_MANAGEMENT_URL }}
      SPHERE_RABBITMQ_USERNAME: ${{ vars.RABBITMQ_USERNAME }}
      SPHERE_RABBITMQ_PASSWORD: ${{ secrets.RABBITMQ_PASSWORD }}
    steps:
      - uses: actions/checkout@v4
      - id: broken
        uses: ./
        continue-on-error: true
        with: {mode: validate, topology_file: broken.yaml}
      - id: plan
        uses: ./
        with: {mode: plan}
      - id: apply
        uses: ./actions/apply
        with:
          expect_plan: ${{ steps.plan.outputs.digest }}
      - id: preview
        uses: ./actions/destroy
        with: {topology_file: topology, dry_run: true}
      - id: drift
        uses: ./
        with: {mode: drift}
      - id: purge
        uses: ./actions/purge
      - id: destroy
        uses: ./actions/destroy
      - run: |
          test "${{ steps.broken.outcome }} ${{ steps.broken.outputs.exit_code }}" = "failure 1"
          test "${{ steps.plan.outputs.changed }} ${{ steps.plan.outputs.blocked }}" = "true false"
          test "${{ steps.apply.outputs.create }}" -eq "${{ steps.plan.outputs.create }}"
          test "${{ steps.drift.outputs.drift }}" = false
          test "${{ steps.purge.outputs.purge }}" -gt 0
          test "${{ steps.destroy.outputs.delete }}" -eq "${{ steps.preview.outputs.delete }}"
