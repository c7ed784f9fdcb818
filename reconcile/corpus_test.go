package reconcile_test

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/sphere-rabbitmq/sprmq/internal/testbroker"
	"github.com/sphere-rabbitmq/sprmq/reconcile"
	"github.com/sphere-rabbitmq/sprmq/reconcile/topology"
)

// definitions is the broker's own account of the vhost, in a fixed order.
func (s site) definitions() (objects []string) {
	s.t.Helper()
	all := testbroker.Get[struct{ Exchanges, Queues, Bindings []topology.Table }](s.t, s.broker, testbroker.Path("definitions", s.vhost))
	for _, object := range slices.Concat(all.Exchanges, all.Queues, all.Bindings) {
		objects = append(objects, object.String())
	}
	slices.Sort(objects)
	return objects
}

func TestSphereFilesApplyAndSurviveExport(t *testing.T) {
	t.Parallel()
	files := []string{"../samples/shop.yaml"}
	if corpus := os.Getenv("SPRMQ_CORPUS"); corpus != "" {
		for _, pattern := range []string{"sphere/*.yaml", "sphere/templates/*.yaml"} {
			found, _ := filepath.Glob(filepath.Join(corpus, pattern))
			files = append(files, found...)
		}
		if len(files) != 11 {
			t.Fatalf("the corpus should add 10 files: %q", files)
		}
	}
	vhostName := regexp.MustCompile(`(?m)(- (?:name: )?)(sales[\w-]*|shop)$`)
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			t.Parallel()
			s := newSite(t).with(consenting) // its Connection outranks the file's broker block
			content, err := os.ReadFile(file)
			must(t, err)
			s.YAML = vhostName.ReplaceAll(content, []byte("${1}"+s.vhost))
			s.converge()
			before := s.definitions()
			exported, _, err := reconcile.Export(t.Context(), s.Options)
			must(t, err)
			if strings.Contains(string(exported), "x-dead-letter") {
				t.Errorf("the export is not folded:\n%s", exported)
			}
			if s.run(reconcile.Destroy, nil); s.exists() {
				t.Fatal("destroy left the vhost")
			}
			s.YAML = exported
			s.converge()
			if after := s.definitions(); len(before) == 0 || !slices.Equal(before, after) {
				t.Fatalf("before: %q\nafter: %q", before, after)
			}
		})
	}
}
