package broker

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/sphere-rabbitmq/sprmq/reconcile/internal/effective"
	"github.com/sphere-rabbitmq/sprmq/reconcile/internal/plan"
	"github.com/sphere-rabbitmq/sprmq/reconcile/topology"
)

func (c *Client) answerFederation(ctx context.Context, observed *plan.Observed, vhosts []topology.Ref) error {
	return answerAll(ctx, &observed.Federation, vhosts, func(ctx context.Context, vhost topology.Ref) (fact plan.Fact[plan.Federation], err error) {
		var upstreams []topology.Table
		var sets []struct {
			Name  string
			Value []topology.Table
		}
		err = errors.Join(
			c.Get(ctx, topology.KindFederationUpstream.ListPath(vhost.Name), "", &upstreams),
			c.Get(ctx, []string{"parameters", "federation-upstream-set", vhost.Name}, "", &sets))
		if IsUnauthorized(err) {
			fact.Unknown = fmt.Sprintf("user %q may not read the upstreams; give it the policymaker tag", observed.Operator.Name)
			return fact, nil
		} else if err != nil {
			return fact, fmt.Errorf("read the upstreams of %s: %w", vhost, err)
		}
		fact.Value.Sets = map[string][]topology.Table{}
		for _, set := range sets {
			fact.Value.Sets[set.Name] = set.Value
		}
		for _, row := range upstreams {
			fact.Value.Upstreams = append(fact.Value.Upstreams, topology.KindFederationUpstream.Parse(row).(*topology.FederationUpstream))
		}
		return fact, nil
	})
}

// answerNamesakes sees the vhosts that the user may see.
func (c *Client) answerNamesakes(ctx context.Context, observed *plan.Observed, upstreams []topology.Ref) error {
	var rows, policies []topology.Table
	if err := errors.Join(c.Get(ctx, []string{"parameters", "federation-upstream"}, "", &rows), c.Get(ctx, []string{"policies"}, "", &policies)); err != nil {
		return fmt.Errorf("read the upstreams of the other vhosts: %w", err)
	}
	federates := map[string]bool{}
	for _, row := range policies {
		policy := topology.KindPolicy.Parse(row).(*topology.Policy)
		hasLinks := slices.ContainsFunc(effective.FederationKeys, func(key string) bool { return policy.Definition[key] != nil })
		if hasLinks && (policy.ApplyTo == "all" || policy.ApplyTo == "exchanges") {
			federates[policy.VHost] = true
		}
	}
	byName := map[string][]*topology.FederationUpstream{}
	for _, row := range rows {
		if upstream := topology.KindFederationUpstream.Parse(row).(*topology.FederationUpstream); federates[upstream.VHost] {
			byName[upstream.Name] = append(byName[upstream.Name], upstream)
		}
	}
	for _, ref := range upstreams {
		observed.Namesakes.Set(ref, slices.DeleteFunc(slices.Clone(byName[ref.Name]), func(other *topology.FederationUpstream) bool { return other.VHost == ref.VHost }))
	}
	return nil
}
