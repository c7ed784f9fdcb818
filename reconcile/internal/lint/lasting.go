package lint

import (
	"fmt"
	"net/url"
	"strings"
	"unicode"

	"github.com/sphere-rabbitmq/sprmq/reconcile/topology"
)

// lasting finds what the broker takes, and then removes or changes by itself. Each shows as drift again and again.
func (l *linter) lasting(object topology.Object) {
	switch o := object.(type) {
	case *topology.Queue:
		l.lastingQueue(o)
	case *topology.Exchange:
		if o.AutoDelete {
			l.warn(o, codeRemovedByBroker, o.At("autoDelete"), removed(o, "when its last binding goes"), "remove autoDelete, or leave the exchange to its clients")
		}
	case *topology.Shovel:
		l.lastingShovel(o)
		l.shovelQueue(o, "src", o.SourceURI)
		l.shovelQueue(o, "dest", o.DestinationURI)
	case *topology.User:
		l.userTags(o)
	}
}

func removed(object topology.Object, when string) string {
	return fmt.Sprintf("the broker deletes %s %s, which then shows as drift", object.Ref(), when)
}

func (l *linter) lastingQueue(queue *topology.Queue) {
	const orLeave = ", or leave the queue to the client that uses it"
	expires := l.router.On(queue).Get(topology.ArgExpires).Value
	switch {
	case queue.AutoDelete:
		l.warn(queue, codeRemovedByBroker, queue.At("autoDelete"), removed(queue, "when its last consumer leaves"), "remove autoDelete"+orLeave)
	case expires != nil && queue.Type != topology.Stream:
		l.warnAbout(queue, topology.ArgExpires, codeRemovedByBroker,
			removed(queue, "and its messages once it is unused for "+expires.String()+" ms"), "remove the expiry"+orLeave)
	case !queue.Durable:
		l.warn(queue, codeRemovedByBroker, queue.At("durable"), removed(queue, "when its node restarts"), "remove durable: false"+orLeave)
	}
}

func (l *linter) lastingShovel(shovel *topology.Shovel) {
	for _, key := range []string{"src-delete-after", "delete-after"} {
		if after := shovel.Options[key]; after != nil && after != topology.Text("never") {
			l.warn(shovel, codeRemovedByBroker, shovel.At("options."+key),
				removed(shovel, "when it has moved its messages")+", and each apply runs it again", "remove "+key+", or remove the shovel once it has run")
		}
	}
}

// shovelQueue finds a queue that one end of a shovel declares in this vhost. Only a URI without a host is sure to mean this broker.
func (l *linter) shovelQueue(shovel *topology.Shovel, end string, uris []string) {
	queue := &topology.Queue{Meta: topology.Meta{VHost: shovel.VHost}, Name: shovel.Options.Text(end + "-queue")}
	here := uris[0] == "amqp:///"+url.PathEscape(shovel.VHost) || uris[0] == "amqp://" && shovel.VHost == "/"
	declares := queue.Name != "" && shovel.Options[end+"-predeclared"] != topology.Bool(true)
	if here && declares && l.wanted.Get(queue.Ref()) == nil && l.owner.Ours(queue) {
		l.warn(shovel, codeMadeByBroker, shovel.At("options."+end+"-queue"),
			fmt.Sprintf("%s makes %s, which is not in the file and so shows as drift", shovel.Ref(), queue.Ref()), "declare the queue, or list it under the vhost's ignore")
	}
}

func (l *linter) userTags(user *topology.User) {
	for _, tag := range user.Tags {
		if strings.ContainsFunc(tag, func(r rune) bool { return r > unicode.MaxASCII }) {
			l.warn(user, codeRewrittenByBroker, user.At("tags."+tag),
				fmt.Sprintf("the management API garbles the tag %q, so %s never matches the file", tag, user.Ref()), "use only ASCII in a user's tags")
		}
	}
}
