package lint

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/sphere-rabbitmq/sprmq/reconcile/topology"
)

// series is a set of major versions of RabbitMQ.
type series uint8

const (
	v3 series = 1 << iota
	v4

	everywhere = v3 | v4
)

// seriesOf is empty for a version whose refusals are not known.
func seriesOf(version string) series {
	major, _, _ := strings.Cut(version, ".")
	return map[string]series{"3": v3, "4": v4}[major]
}

// valueRule returns the remedy for a value that the broker refuses, or "".
type valueRule func(topology.Value) string

func between(least, most int64) valueRule {
	return func(value topology.Value) string {
		switch whole, ok := value.(topology.Int); {
		case ok && int64(whole) >= least && int64(whole) <= most:
			return ""
		case most == math.MaxInt64:
			return fmt.Sprintf("use a whole number from %d up", least)
		}
		return fmt.Sprintf("use a whole number from %d to %d", least, most)
	}
}

func atLeast(least int64) valueRule { return between(least, math.MaxInt64) }

func oneOf(allowed ...string) valueRule {
	return func(value topology.Value) string {
		text, _ := value.(topology.Text)
		if slices.Contains(allowed, string(text)) {
			return ""
		}
		return topology.Suggest(string(text), allowed, "use one of "+strings.Join(allowed, ", "))
	}
}

func anyValue(topology.Value) string { return "" }

func anyText(value topology.Value) string {
	if _, ok := value.(topology.Text); !ok {
		return "give a name, in quotes"
	}
	return ""
}

var agePattern = regexp.MustCompile(`^0*[1-9]\d*[YMDhms]$`)

func age(value topology.Value) string {
	if text, _ := value.(topology.Text); !agePattern.MatchString(string(text)) {
		return "write a number and one of the units Y, M, D, h, m and s, such as 7D"
	}
	return ""
}

const (
	longestTTL     = 315_360_000_000 // ten years
	largestSegment = 3_000_000_000
)

var (
	classic, quorum, stream = []topology.QueueType{topology.Classic}, []topology.QueueType{topology.Quorum}, []topology.QueueType{topology.Stream}
	notStream               = slices.Concat(classic, quorum)

	overflows      = oneOf("drop-head", "reject-publish", "reject-publish-dlx")
	strategies     = oneOf("at-most-once", "at-least-once")
	queueModes     = oneOf("default", "lazy")
	masterLocators = oneOf("min-masters", "client-local", "random")
	leaderLocators = oneOf("balanced", "client-local", "least-leaders", "random")
)

const argLeaderLocator, argMasterLocator, argFilterSize = "x-queue-leader-locator", "x-queue-master-locator", "x-stream-filter-size-bytes"

// queueRules holds the types that take an argument (nil for all), and its values.
var queueRules = map[string]struct {
	types []topology.QueueType
	value valueRule
}{
	topology.ArgMessageTTL:           {notStream, between(0, longestTTL)},
	"x-expires":                      {notStream, between(1, longestTTL)},
	topology.ArgMaxLength:            {notStream, atLeast(0)},
	topology.ArgMaxLengthBytes:       {nil, atLeast(0)},
	topology.ArgOverflow:             {notStream, overflows},
	topology.ArgDeadLetterExchange:   {notStream, anyValue},
	topology.ArgDeadLetterRoutingKey: {notStream, anyValue},
	topology.ArgSingleActiveConsumer: {notStream, anyValue},
	argLeaderLocator:                 {nil, leaderLocators},

	"x-max-priority":  {classic, between(0, 255)},
	"x-queue-version": {classic, between(1, 2)},
	"x-queue-mode":    {classic, queueModes},
	argMasterLocator:  {classic, masterLocators},

	topology.ArgDeliveryLimit:      {quorum, anyValue},
	topology.ArgDeadLetterStrategy: {quorum, strategies},
	"x-max-in-memory-length":       {quorum, atLeast(0)},
	"x-max-in-memory-bytes":        {quorum, atLeast(0)},
	"x-quorum-initial-group-size":  {quorum, atLeast(1)},

	"x-max-age":                       {stream, age},
	"x-initial-cluster-size":          {stream, atLeast(1)},
	"x-stream-max-segment-size-bytes": {stream, between(0, largestSegment)},
	argFilterSize:                     {nil, between(16, 255)},
}

// policyRules holds the policy keys of the broker and of the plugins that come
// with it: the series that take each in a policy and in an operator policy, and its values.
var policyRules = map[string]struct {
	policy, operatorPolicy series
	value                  valueRule
}{
	"message-ttl":          {everywhere, everywhere, atLeast(0)},
	"expires":              {everywhere, everywhere, atLeast(1)},
	"max-length":           {everywhere, everywhere, atLeast(0)},
	"max-length-bytes":     {everywhere, everywhere, atLeast(0)},
	"max-in-memory-length": {everywhere, everywhere, atLeast(0)},
	"max-in-memory-bytes":  {everywhere, everywhere, atLeast(0)},
	"delivery-limit":       {everywhere, everywhere, atLeast(0)},
	"target-group-size":    {everywhere, everywhere, atLeast(1)},
	"queue-version":        {everywhere, everywhere, between(1, 2)},
	"overflow":             {everywhere, everywhere, overflows},
	"queue-master-locator": {everywhere, v4, masterLocators},

	"alternate-exchange":            {everywhere, 0, anyText},
	"dead-letter-exchange":          {everywhere, 0, anyText},
	"dead-letter-routing-key":       {everywhere, 0, anyText},
	"dead-letter-strategy":          {everywhere, 0, strategies},
	"consumer-timeout":              {everywhere, 0, atLeast(0)},
	"queue-mode":                    {everywhere, 0, queueModes},
	"queue-leader-locator":          {everywhere, 0, leaderLocators},
	"max-age":                       {everywhere, 0, age},
	"initial-cluster-size":          {everywhere, 0, atLeast(0)},
	"stream-max-segment-size-bytes": {everywhere, 0, between(0, largestSegment)},
	"stream-filter-size-bytes":      {everywhere, 0, between(16, 255)},
	"federation-upstream":           {everywhere, 0, anyText},
	"federation-upstream-set":       {everywhere, 0, anyText},
	"federation-upstream-pattern":   {everywhere, 0, anyText},
	"shards-per-node":               {everywhere, 0, anyValue},
	"routing-key":                   {everywhere, 0, anyValue},

	"ha-mode":                {v3, v3, anyValue},
	"ha-params":              {v3, v3, anyValue},
	"ha-sync-mode":           {v3, v3, anyValue},
	"ha-sync-batch-size":     {v3, 0, anyValue},
	"ha-promote-on-shutdown": {v3, 0, anyValue},
	"ha-promote-on-failure":  {v3, 0, anyValue},
}
