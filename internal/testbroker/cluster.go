package testbroker

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"
)

// NodeName is how a cluster knows a local broker.
func (b *Broker) NodeName() string { return "sprmq" + strconv.Itoa(b.AMQPPort) + "@localhost" }

// StartCluster gives the test a cluster of local processes on loopback.
func StartCluster(t testing.TB, size int, options Options) []*Broker {
	t.Helper()
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	names, err := freePorts(1)
	check(err)
	nodes, cookie := make([]*Broker, size), rand.Text()
	options.Config += "\ncluster_formation.peer_discovery_backend = classic_config"
	for i := range nodes {
		nodes[i], err = prepare(options)
		check(err)
		t.Cleanup(nodes[i].Close)
		check(os.WriteFile(filepath.Join(nodes[i].dir, ".erlang.cookie"), []byte(cookie), 0o400))
		options.Config += fmt.Sprintf("\ncluster_formation.classic_config.nodes.%d = %s", i+1, nodes[i].NodeName())
	}
	var booting errgroup.Group
	for _, b := range nodes {
		b.node, err = newProcess(b, options, names[0])
		check(err)
		booting.Go(b.Restart)
	}
	check(booting.Wait())
	Eventually(t, "the nodes form one cluster", func() bool {
		return !slices.ContainsFunc(nodes, func(b *Broker) bool {
			members, _ := b.Call(http.MethodGet, "nodes?disable_stats=true", "") // it fails while a node is joining
			return strings.Count(string(members), `"running":true`) < size
		})
	})
	return nodes
}
