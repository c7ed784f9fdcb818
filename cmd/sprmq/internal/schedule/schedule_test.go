package schedule

import (
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sphere-rabbitmq/sprmq/cmd/sprmq/internal/report"
	"github.com/sphere-rabbitmq/sprmq/internal/testbroker"
	"github.com/sphere-rabbitmq/sprmq/reconcile"
)

func TestMain(m *testing.M) { testbroker.Main(m) }

const hookSecret = "T000/B000/hook-secret"

// detector is a running schedule on a vhost of its own, and the webhook that it posts to.
type detector struct {
	t           *testing.T
	broker      *testbroker.Broker
	vhost, file string
	messages    chan string
	hookIsDead  atomic.Bool
	checks      atomic.Int32

	mutex sync.Mutex
	log   strings.Builder
}

func (d *detector) Write(line []byte) (int, error) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	return d.log.Write(line)
}

func (d *detector) logged() string {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	return d.log.String()
}

// watch applies a file with the queue jobs, and then repeats verb.
func watch(t *testing.T, mode string, verb func(context.Context, reconcile.Options) (*reconcile.Result, error)) *detector {
	t.Parallel()
	b := testbroker.Shared(t)
	d := &detector{t: t, broker: b, vhost: b.VHostName(t), file: filepath.Join(t.TempDir(), "topology.yaml"), messages: make(chan string, 100)}
	d.declare("{name: jobs}")
	options := reconcile.Options{Files: []string{d.file}, Connection: b.Config(d.vhost), Logger: slog.New(slog.NewTextHandler(d, nil))}
	if err := reconcile.Ensure(t.Context(), options); err != nil {
		t.Fatal(err)
	}
	hook := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		var body struct{ Text string }
		if d.hookIsDead.Load() || json.NewDecoder(request.Body).Decode(&body) != nil {
			panic(http.ErrAbortHandler)
		}
		d.messages <- body.Text
		w.WriteHeader(http.StatusNoContent)
	}))
	ended := make(chan error)
	go func() {
		ended <- Run(t.Context(), Job{
			Schedule: "@every 1s", Listen: "127.0.0.1:0", WebhookURL: hook.URL + "/" + hookSecret, Logger: options.Logger,
			Print: func(report.Report) error { return nil },
			Check: func(ctx context.Context) report.Report {
				defer d.checks.Add(1)
				result, err := verb(ctx, options)
				return report.Report{Result: result, Mode: mode, Err: err}
			},
		})
	}()
	t.Cleanup(func() {
		if err := <-ended; err != nil || t.Failed() || strings.Contains(d.logged(), hookSecret) {
			t.Errorf("Run ended with %v, and logged:\n%s", err, d.logged())
		}
		hook.Close()
	})
	d.awaitMetric("sprmq_drift 0")
	return d
}

// declare swaps the file in one step, as the kubelet does.
func (d *detector) declare(queues string) {
	err := os.WriteFile(d.file+".new", []byte("virtualHosts: [{name: "+d.vhost+", queues: ["+queues+"]}]"), 0o644)
	if err != nil || os.Rename(d.file+".new", d.file) != nil {
		d.t.Fatal("cannot write the file", err)
	}
}

func (d *detector) byHand(method, queue string) {
	d.broker.API(d.t, method, testbroker.Path("queues", d.vhost, queue), `{"durable": true}`)
}

// get gives the status 0 until the server is up.
func (d *detector) get(path string) (status int, page string) {
	address := regexp.MustCompile(`address=(\S+)`).FindStringSubmatch(d.logged())
	if address == nil {
		return 0, ""
	}
	response, err := http.Get("http://" + address[1] + path)
	if err != nil {
		d.t.Fatal(err)
	}
	defer response.Body.Close()
	content, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(content)
}

func (d *detector) awaitMetric(line string) (page string) {
	d.t.Helper()
	testbroker.Eventually(d.t, "the metrics hold "+line, func() bool {
		_, page = d.get("/metrics")
		return strings.Contains(page, "\n"+line+"\n")
	})
	return page
}

// wantMessage takes the very next one, so that a repeat fails the test.
func (d *detector) wantMessage(parts ...string) {
	d.t.Helper()
	testbroker.Eventually(d.t, "a message comes", func() bool { return len(d.messages) > 0 })
	message := <-d.messages
	for _, part := range parts {
		if !strings.Contains(message, part) {
			d.t.Fatalf("no %q in the message:\n%s", part, message)
		}
	}
}

func (d *detector) awaitRepeat() {
	seen := d.checks.Load()
	testbroker.Eventually(d.t, "it has checked again", func() bool { return d.checks.Load() > seen })
}

func TestOneMessageForEachChangeOfDrift(t *testing.T) {
	d := watch(t, "drift", reconcile.Drift)
	d.byHand(http.MethodDelete, "jobs")
	d.wantMessage("Drift was found", "+ queue jobs")
	d.awaitMetric(`sprmq_drift_objects{state="missing"} 1`)
	d.awaitRepeat()
	d.byHand(http.MethodPut, "<!channel>```")
	d.wantMessage("Drift has changed", "&lt;!channel&gt;'''")
	d.declare(`{name: "<!channel>` + "```" + `"}`)
	d.wantMessage("Drift has cleared")
	d.awaitMetric("sprmq_drift 0")
}

func TestAFailedCheckIsNotNoDrift(t *testing.T) {
	d := watch(t, "drift", reconcile.Drift)
	d.declare("{label: jobs}")
	d.wantMessage("The check failed", "label")
	page := d.awaitMetric("sprmq_check_success 0")
	alive, _ := d.get("/healthz")
	ready, _ := d.get("/readyz")
	if strings.Contains(page, "sprmq_drift") || alive != http.StatusOK || ready != http.StatusServiceUnavailable {
		t.Errorf("got /healthz %d, /readyz %d and:\n%s", alive, ready, page)
	}
	d.awaitRepeat()
	d.declare("{name: jobs}")
	d.wantMessage("works again")
}

func TestApplyRepairsWhatIsSafe(t *testing.T) {
	d := watch(t, "apply", reconcile.Apply)
	d.byHand(http.MethodDelete, "jobs")
	d.wantMessage("Drift was repaired", "+ queue jobs")
	if page := d.awaitMetric("sprmq_repairs_total 1"); !strings.Contains(page, "\nsprmq_drift 0") {
		t.Errorf("drift remains after its repair:\n%s", page)
	}
	d.awaitRepeat()
	d.declare("{name: jobs, type: quorum}")
	d.wantMessage("Drift was found", "blocked")
	d.awaitMetric(`sprmq_drift_objects{state="different"} 1`)
}

func TestADeadWebhookIsRetriedWhileChecksGoOn(t *testing.T) {
	d := watch(t, "drift", reconcile.Drift)
	d.hookIsDead.Store(true)
	d.byHand(http.MethodDelete, "jobs")
	testbroker.Eventually(t, "the failure is logged", func() bool { return strings.Contains(d.logged(), "the webhook failed") })
	d.awaitRepeat()
	d.hookIsDead.Store(false)
	d.wantMessage("Drift was found")
}

func TestChecksFollowTheZoneAndNeverOverlap(t *testing.T) {
	synctest.Test(t, func(t *testing.T) { // its clock starts at midnight UTC, which is 09:00 in Tokyo
		ctx, cancel := context.WithTimeout(t.Context(), 6*time.Hour)
		defer cancel()
		var starts []string
		err := Run(ctx, Job{
			Schedule: " CRON_TZ=Asia/Tokyo\t0 10-12 * * *\n", Logger: slog.New(slog.DiscardHandler),
			Print: func(report.Report) error { return nil },
			Check: func(context.Context) report.Report {
				starts = append(starts, time.Now().UTC().Format("15:04"))
				time.Sleep(90 * time.Minute)
				return report.Report{Result: &reconcile.Result{}}
			},
		})
		if got := strings.Join(starts, " "); err != nil || got != "00:00 02:00" {
			t.Errorf("got checks at %s and error %v, want 00:00 02:00", got, err)
		}
	})
}
