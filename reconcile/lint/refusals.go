package lint

import (
	"errors"
	"fmt"
	"maps"
	"regexp/syntax"
	"slices"
	"strconv"
	"strings"

	"github.com/sphere-rabbitmq/sprmq/reconcile/topology"
)

// refusal is something in an object that some brokers will not take.
type refusal struct {
	// by is empty where it depends on the broker's plugins.
	by           series
	code         string
	at           topology.Position
	what, remedy string
}

func (r refusal) diagnostic(severity topology.Severity, who string) topology.Diagnostic {
	return topology.Diagnostic{Severity: severity, Code: r.code, Position: r.at, Message: who + " refuses " + r.what, Remedy: r.remedy}
}

// refusals raises an error, which stops a run, only for what no broker takes.
func (l *linter) refusals(object topology.Object) {
	for _, r := range refusalsOf(l.wanted, object) {
		if r.by == everywhere {
			l.add(object, r.diagnostic(topology.Error, "the broker"))
		} else {
			l.add(object, r.diagnostic(topology.Warning, map[series]string{0: "unless a plugin adds it, the broker", v3: "RabbitMQ 3.13", v4: "RabbitMQ 4"}[r.by]))
		}
	}
}

func refusalsOf(t *topology.Topology, object topology.Object) (refusals []refusal) {
	switch o := object.(type) {
	case *topology.Queue:
		for name, value := range o.Arguments {
			if by, what, remedy := argumentRefusal(o, name, value); by != 0 {
				refusals = append(refusals, refusal{by, codeRefusedArgument, argumentAt(o, name), what, remedy})
			}
		}
	case *topology.Binding:
		if source := t.Exchange(o.VHost, o.Exchange); source != nil {
			return bindingRefusals(o, source.Type)
		}
	case *topology.Policy:
		return policyRefusals(o, false)
	case *topology.OperatorPolicy:
		return policyRefusals(&o.Policy, true)
	}
	return refusals
}

// argumentRefusal says which brokers refuse an argument of queue, if any.
func argumentRefusal(queue *topology.Queue, name string, value topology.Value) (by series, what, remedy string) {
	rule, known := queueRules[name]
	switch {
	case !known || name == argFilterSize && queue.Type != topology.Stream:
		return 0, "", ""
	case rule.types != nil && !slices.Contains(rule.types, queue.Type):
		return everywhere, fmt.Sprintf("%s on a %s queue", name, queue.Type), fmt.Sprintf("remove it, or make the queue %s", rule.types[len(rule.types)-1])
	case name == topology.ArgDeadLetterRoutingKey && queue.Arguments[topology.ArgDeadLetterExchange] == nil:
		return everywhere, name + " without " + topology.ArgDeadLetterExchange, `add that argument; "" is the default exchange`
	}
	by, what, remedy = everywhere, name+": "+value.String(), rule.value(value)
	switch {
	case name == argMasterLocator && remedy != "", name == argLeaderLocator && value == topology.Text("min-masters"):
		return v3, what, remedy
	case remedy != "":
		return by, what, remedy
	case name == argLeaderLocator && queue.Type == topology.Classic:
		return v3, name + " on a classic queue", "use " + argMasterLocator + " there"
	}
	return 0, "", ""
}

func bindingRefusals(binding *topology.Binding, kind topology.ExchangeType) []refusal {
	switch mode := binding.Arguments[topology.ArgMatch]; {
	case kind == topology.Headers && mode != nil:
		if remedy := oneOf(matchModes...)(mode); remedy != "" {
			at := binding.At("arguments."+topology.ArgMatch, "headers."+topology.ArgMatch)
			return []refusal{{everywhere, codeRefusedArgument, at, topology.ArgMatch + ": " + mode.String(), remedy}}
		}
	case kind == "x-consistent-hash":
		if weight, err := strconv.Atoi(binding.RoutingKey); err != nil || weight < 1 {
			what := fmt.Sprintf("the key %q on a consistent-hash exchange", binding.RoutingKey)
			return []refusal{{everywhere, codeRefusedArgument, keyAt(binding), what, `give the queue's weight as the key, such as "1"`}}
		}
	}
	return nil
}

// malformedEverywhere are the faults that the broker's dialect of regular expressions shares with ours.
var malformedEverywhere = []syntax.ErrorCode{
	syntax.ErrMissingParen, syntax.ErrUnexpectedParen, syntax.ErrMissingBracket, syntax.ErrTrailingBackslash, syntax.ErrMissingRepeatArgument,
}

func policyRefusals(policy *topology.Policy, operator bool) (refusals []refusal) {
	var fault *syntax.Error
	if _, err := policy.Matcher(); errors.As(err, &fault) && slices.Contains(malformedEverywhere, fault.Code) && !strings.Contains(policy.Pattern, "(*") {
		what := fmt.Sprintf("the pattern %q: %s", policy.Pattern, fault.Code)
		refusals = append(refusals, refusal{everywhere, codeRefusedPolicy, policy.At("pattern"), what, `write a regular expression, such as '^orders\.' or '.*'`})
	}
	for _, key := range slices.Sorted(maps.Keys(policy.Definition)) {
		by, what, remedy := policyKeyRefusal(key, policy.Definition[key], operator)
		// One finding does for all the ha-* keys.
		if what != "" && (len(refusals) == 0 || refusals[len(refusals)-1].what != what) {
			refusals = append(refusals, refusal{by, codeRefusedPolicy, policy.At("definition." + key), what, remedy})
		}
	}
	return refusals
}

var policyKeys = slices.Sorted(maps.Keys(policyRules))

// policyKeyRefusal gives no what for a key that every broker takes.
func policyKeyRefusal(key string, value topology.Value, operator bool) (by series, what, remedy string) {
	rule, known := policyRules[key]
	if !known {
		what, bare := fmt.Sprintf("the policy key %q", key), topology.PolicyKey(key)
		if !slices.Contains(policyKeys, bare) && topology.KnownArguments["x-"+bare] != nil {
			return everywhere, what, "set it on each queue: no policy can"
		}
		if remedy := topology.Suggest(bare, policyKeys, ""); remedy != "" {
			return everywhere, what, remedy
		}
		return 0, what, "remove it, or silence this code where the plugin is enabled"
	}
	takenBy := rule.policy
	if operator {
		takenBy = rule.operatorPolicy
	}
	switch remedy := rule.value(value); {
	case takenBy == v3:
		return v4, "the ha-* keys, as it no longer mirrors classic queues", "remove them, and make the queues quorum"
	case takenBy == 0 || takenBy == v4 && remedy == "":
		return everywhere &^ takenBy, key + " in an operator policy", "move it to a policy"
	case remedy == "":
		return 0, "", ""
	case key == "queue-master-locator" && leaderLocators(value) == "":
		return v3, key + ": " + value.String(), remedy
	case key == "delivery-limit":
		return v3, key + ": " + value.String(), fmt.Sprintf("for no limit, use %d", topology.NoDeliveryLimit)
	default:
		return everywhere, key + ": " + value.String(), remedy
	}
}
