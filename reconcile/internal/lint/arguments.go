package lint

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sphere-rabbitmq/sprmq/reconcile/internal/effective"
	"github.com/sphere-rabbitmq/sprmq/reconcile/topology"
)

func (l *linter) queueArguments(queue *topology.Queue) {
	l.mistypedArguments(queue, queue.Arguments)
	if queue.Type != topology.Quorum {
		return
	}
	overflow := l.router.On(queue).Get(topology.ArgOverflow).Text()
	if overflow == "reject-publish-dlx" {
		l.warnAbout(queue, topology.ArgOverflow, codeIneffectiveArgument,
			fmt.Sprintf("%s is quorum, and takes reject-publish-dlx for drop-head", queue.Ref()), "use reject-publish")
	} else if overflow != "reject-publish" && l.router.On(queue).Get(topology.ArgDeadLetterStrategy).Text() == "at-least-once" && l.router.On(queue).Doubt(topology.ArgOverflow) == nil {
		l.warnAbout(queue, topology.ArgDeadLetterStrategy, codeIneffectiveArgument,
			fmt.Sprintf("%s dead-letters at most once, because at-least-once needs the overflow reject-publish", queue.Ref()), "set that overflow, in the policy if that sets one")
	}
}

var knownArguments = effective.Arguments()

// mistypedArguments passes over a name that is like no known one: it may be a plugin's, or the user's own note.
func (l *linter) mistypedArguments(object topology.Object, arguments topology.Table) {
	for name := range arguments {
		key := effective.Argument(name)
		if key == nil {
			if remedy := l.nearArgument(name); remedy != "" {
				l.warn(object, codeMistypedArgument, argumentAt(object, name), fmt.Sprintf("the broker does not know the argument %q, and ignores it", name), remedy)
			}
		} else if !slices.Contains(key.On, object.Ref().Kind) {
			home := map[*topology.Kind]string{topology.KindBinding: "a binding", topology.KindExchange: "an exchange", topology.KindQueue: "a queue"}[key.On[0]]
			l.warn(object, codeIneffectiveArgument, argumentAt(object, name), fmt.Sprintf("%s has no effect on %s", name, object.Ref()), "move it to "+home)
		}
	}
}

// commonSlips are too far from what they mean for their spelling to tell.
var commonSlips = map[string]string{
	"x-ttl": topology.ArgMessageTTL, "x-dlx": topology.ArgDeadLetterExchange, "x-dead-letter-key": topology.ArgDeadLetterRoutingKey,
	"x-dead-letter-queue": topology.ArgDeadLetterRoutingKey, "x-priority": "x-max-priority",
}

func (l *linter) nearArgument(name string) string {
	remedy, known := l.nearArguments[name]
	if !known {
		if meant := commonSlips[strings.ToLower(name)]; meant != "" {
			remedy = fmt.Sprintf("did you mean %q?", meant)
		} else {
			remedy = topology.Suggest(name, knownArguments, "")
		}
		l.nearArguments[name] = remedy
	}
	return remedy
}
