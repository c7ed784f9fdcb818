package importer_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sphere-rabbitmq/sprmq/reconcile/internal/importer"
)

func TestOtherToolsFilesPointToExport(t *testing.T) {
	const rascal = `{"vhosts": {"/": {"exchanges": {"e": {"type": "topic"}}, "queues": ["q"], "bindings": ["e[a] -> q"]}}}`
	for text, format := range map[string]string{
		rascal:                       "rascal",
		`{"rascal": ` + rascal + `}`: "rascal",
		"// config\nmodule.exports = {\n  vhosts: {v: {}},\n};":                                 "JavaScript",
		"resource \"rabbitmq_queue\" \"q\" {\n  name = \"q\"\n}":                                "Terraform",
		"terraform {\n  required_version = \">= 1\"\n}\n# a: b\nx = {\n a: 1\n}":                "Terraform",
		`{"resource": {"rabbitmq_exchange": {"e": {"settings": {"type": "topic"}}}}}`:           "Terraform",
		`{"version": 4, "terraform_version": "1.9.0", "resources": []}`:                         "Terraform",
		"apiVersion: rabbitmq.com/v1beta1\nkind: Exchange\nspec: {name: e, type: topic}":        "Kubernetes",
		"apiVersion: rabbitmq.com/v1beta1\nkind: Permission\nspec: {permissions: {read: '.*'}}": "Kubernetes",
		"replicaCount: 3\nusers: [{name: u}]":                                                   "Helm values",
		"rabbitmq:\n  auth: {erlangCookie: c}\n  policies: {a: {}}":                             "Helm values",
		"name: {{ .Values.name }}\n{{- if .Values.on }}\nkind: Queue\n{{- end }}":               "Helm template",
		"auth: {username: u}": "this is no RabbitMQ definitions export",
	} {
		_, err := importer.Import(files("in", text), importer.Options{})
		if said := fmt.Sprint(err); !strings.Contains(said, format) || !strings.Contains(said, "not a format that import reads; use `sprmq export`") {
			t.Errorf("%q gave %v, want %s", text, err, format)
		}
	}
}

func TestToolkitVHostMayHaveTheNameOfAnotherToolsKey(t *testing.T) {
	for _, name := range []string{"image", "resource", "vhosts"} {
		result := mustImport(t, importer.Options{}, "v.yml", name+": {queues: {q: {durable: true}}}")
		wantObjects(t, load(t, result), "vhost "+name+"\nqueue q durable=true type=classic")
	}
}
