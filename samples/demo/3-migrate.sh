# shellcheck shell=sh
say "Look at the dead letter, and send it back to billing"
show sprmq peek --queue billing.dlq
show sprmq replay --queue billing.dlq

say "The file now makes audit a quorum queue, which RabbitMQ cannot change in place"
SPHERE_RABBITMQ_TOPOLOGY=$(awk '{ print } /- name: audit/ { print "        type: quorum\n        arguments: {x-delivery-limit: 2147483647}" }' "$SPHERE_RABBITMQ_TOPOLOGY_FILE")
(
	unset SPHERE_RABBITMQ_TOPOLOGY_FILE
	export SPHERE_RABBITMQ_TOPOLOGY
	code=0
	show sprmq plan || code=$?
	echo "exit code $code"
	[ "$code" = 2 ]

	say "Migrate it under live traffic"
	show go run ./samples/demo/traffic sprmq apply --migrate
)
unset SPHERE_RABBITMQ_TOPOLOGY

say "And back"
show sprmq apply --migrate
