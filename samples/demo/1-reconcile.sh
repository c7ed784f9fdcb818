# shellcheck shell=sh
say "The file"
cat "$SPHERE_RABBITMQ_TOPOLOGY_FILE"

say "Plan it, then apply it"
show sprmq plan
show sprmq apply | sed -n '1p;$p'

say "Somebody deletes the queue audit by hand"
curl -fsS -u "$SPHERE_RABBITMQ_USERNAME:$SPHERE_RABBITMQ_PASSWORD" -X DELETE "$SPHERE_RABBITMQ_MANAGEMENT_URL/api/queues/shop/audit"
code=0
show sprmq drift || code=$?
echo "exit code $code"
[ "$code" = 5 ]

say "Repair it"
show sprmq apply
show sprmq drift
