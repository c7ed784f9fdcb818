# shellcheck shell=sh
say "A service bills three orders: one at once, one after a retry, and one ends as a dead letter"
show env SPHERE_RABBITMQ_AMQP_VHOST=shop go run ./samples/service
