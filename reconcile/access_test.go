package reconcile_test

import (
	"crypto/sha512"
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/sphere-rabbitmq/sprmq/internal/testbroker"
	"github.com/sphere-rabbitmq/sprmq/reconcile"
)

// ownUser reserves a user's name.
func (s site) ownUser() string {
	name := "user of/" + s.vhost
	s.t.Cleanup(func() { _, _ = s.broker.Call(http.MethodDelete, testbroker.Path("users", name), "") })
	return name
}

func (s site) wantLogin(user, password string, works bool) {
	s.t.Helper()
	config := s.broker.Config(s.vhost)
	config.Username, config.Password = user, password
	endpoint, err := config.Resolve(config)
	must(s.t, err)
	conn, err := endpoint.Dial(s.t.Context())
	if err == nil {
		_ = conn.Close()
	}
	if (err == nil) != works {
		s.t.Fatalf("logging in with %q gave %v", password, err)
	}
}

func TestUsers(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	user := s.ownUser()
	with := func(keys string) site {
		return s.holding("queues: []\n---\ndefaultPermissions: {read: .*}\nusers: [{name: " + user + ", " + keys + "}]")
	}
	update := fmt.Sprintf("update user %q", user)
	with("password: pässword 1").converge()
	s.wantLogin(user, "pässword 1", true)

	s.wantChanges(with("password: two").converge(), update)
	s.wantLogin(user, "two", true)
	s.wantChanges(with("tags: [policymaker, monitoring]").converge(), update)
	s.wantLogin(user, "two", true)

	s.broker.API(t, http.MethodPut, testbroker.Path("users", user), `{"password": "by hand", "tags": "management"}`)
	with("password: two, createOnly: true").run(reconcile.Drift, nil)
	with("password: two, tags: management").run(reconcile.Drift, reconcile.ErrDrift)

	if text := string(s.exported().YAML); strings.Contains(text, user) || strings.Contains(text, "permissions") {
		t.Errorf("a narrowed export has users:\n%s", text)
	}
	s.IncludeUsers = true
	export := s.exported()
	with("tags: []").converge()
	s.wantChanges(export.converge(), update)
	s.wantLogin(user, "by hand", true)

	sum := sha512.Sum512([]byte("salthashed"))
	with("hashingAlgorithm: sha512, passwordHash: " + base64.StdEncoding.EncodeToString(append([]byte("salt"), sum[:]...))).converge()
	s.wantLogin(user, "hashed", true)
	with("password: hashed").run(reconcile.Drift, nil)
	with("tags: [management]").converge()
	s.wantLogin(user, "hashed", true)

	s.holding("queues: []\n---\nusers: []").with(pruning).run(reconcile.Drift, nil)
	s.holding("queues: []\n---\ndecommission: {users: [" + user + "]}").converge()
	s.wantLogin(user, "hashed", false)
}

func TestRightsOfAnUnknownUserBlockThePlan(t *testing.T) {
	t.Parallel()
	result := newSite(t).holding("permissions: [{user: nobody-at-all, read: .*}]").run(reconcile.Apply, reconcile.ErrBlocked)
	if reasons := blockReasons(result); len(reasons) != 1 || !strings.Contains(reasons[0], "there is no user nobody-at-all") {
		t.Errorf("got %q", reasons)
	}
}

func TestNoPlanLocksOutItsUser(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.holding("queues: []").converge()
	s.Connection = s.broker.User(t, s.vhost, testbroker.Access{Tags: "administrator", Configure: ".*", Write: ".*", Read: "^own"})
	s = s.with(pruning).with(consenting)
	own := strings.NewReplacer("ME", s.Connection.Username, "SECRET", s.Connection.Password).Replace
	for body, harm := range map[string]string{
		"queues: []\n---\ndecommission: {users: [ME]}":                             "delete",
		"queues: []\n---\nusers: [{name: ME, tags: [monitoring]}]":                 "administrator tag",
		"queues: []\n---\nusers: [{name: ME, tags: administrator, password: new}]": "password",
		"permissions: [{user: ME, configure: ^$, write: .*, read: ^own}]":          "narrow",
		"topicPermissions: [{user: ME, exchange: amq.topic, write: .*}]":           "narrow",
	} {
		reasons := blockReasons(s.holding(own(body)).run(reconcile.Apply, reconcile.ErrBlocked))
		if len(reasons) != 1 || !strings.Contains(reasons[0], harm) {
			t.Errorf("%q gave %q", body, reasons)
		}
	}
	s.holding(own("permissions: [{user: ME, configure: .*, write: .*, read: .*}]\n---\nusers: [{name: ME, password: SECRET, tags: [administrator, more]}]")).converge()
	s.holding("permissions: []").converge()
	s.wantLogin(s.Connection.Username, s.Connection.Password, true)
}
