package importer

import (
	"path"
	"regexp"
	"slices"

	"github.com/sphere-rabbitmq/sprmq/reconcile/topology"
)

const useExport = "not a format that import reads; use `sprmq export` on a broker that it was applied to"

// notRead says what a file seems to be, and what to do instead.
func notRead(format string) string { return "this looks like " + format + ", which is " + useExport }

// programs are the formats that are neither JSON nor YAML.
var programs = []struct {
	format     string
	extensions []string
	sign       *regexp.Regexp
}{
	{"Terraform", []string{".tf", ".tfvars", ".tofu", ".hcl"}, regexp.MustCompile(`(?m)^(?:(?:resource|provider|variable|module|data) +"[\w-]+"[ "\w-]*|terraform *|locals *)\{`)},
	{"a JavaScript config, such as rascal's", []string{".js", ".cjs", ".mjs", ".ts"}, regexp.MustCompile(`(?m)^(?:module\.exports *=|export default )`)},
	{"a Helm template", []string{".tpl"}, regexp.MustCompile(`\{\{-? *(?:\.Values|\.Release|include |range |if )`)},
}

// unsupportedText names the format of a file that does not parse, or is "".
func unsupportedText(name string, text []byte) string {
	const enough = 64 << 10
	for _, program := range programs {
		if slices.Contains(program.extensions, path.Ext(name)) || program.sign.Match(text[:min(len(text), enough)]) {
			return program.format
		}
	}
	return ""
}

// unsupportedDocument names a format that shares keys with one that we read, and could pass for it. It is "" for any other.
func unsupportedDocument(root topology.Table) string {
	switch {
	case root.Text("apiVersion") != "" && root.Text("kind") != "":
		return "a Kubernetes resource, such as the RabbitMQ operator's"
	case root.Text("terraform_version") != "" || hasSetting(root, "resource", "provider", "terraform"):
		return "Terraform"
	case isRascal(root) || isRascal(root.Table("rascal")):
		return "a rascal config"
	case isHelmValues(root) || isHelmValues(root.Table("rabbitmq")):
		return "a Helm values file"
	}
	return ""
}

// isRascal tells its vhosts from those of a definitions file, which are a list.
func isRascal(config topology.Table) bool {
	vhosts := config.Table("vhosts")
	return len(vhosts) > 0 && !isMapping(vhosts)
}

func isHelmValues(values topology.Table) bool {
	return hasSetting(values, "replicaCount", "image", "loadDefinition", "extraConfiguration", "extraSecrets", "extraPlugins", "fullnameOverride", "nameOverride") ||
		hasSetting(values.Table("auth"), "erlangCookie", "existingPasswordSecret", "existingErlangSecret")
}

// hasSetting passes over a toolkit's vhost that happens to have one of these names.
func hasSetting(table topology.Table, keys ...string) bool {
	return slices.ContainsFunc(keys, func(key string) bool { return !isEmpty(table[key]) && !isMapping(table.Table(key)) })
}
