//go:build e2e && linux

package e2e

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/sphere-rabbitmq/sprmq/internal/testbroker"
	rmq "github.com/sphere-rabbitmq/sprmq/runtime"
)

func decode[T any](t *testing.T, text string) (value T) {
	t.Helper()
	must(t, yaml.Unmarshal([]byte(text), &value))
	return value
}

// serve runs a command line until the test ends.
func serve(t *testing.T, format string, args ...any) {
	words := strings.Fields(fmt.Sprintf(format, args...))
	server := exec.CommandContext(t.Context(), words[0], words[1:]...)
	var log strings.Builder
	server.Stderr, server.SysProcAttr = &log, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	must(t, server.Start())
	t.Cleanup(func() {
		if _ = server.Wait(); t.Failed() {
			t.Log(words[0], log.String()[max(0, log.Len()-2000):])
		}
	})
}

// cluster is a real API server with no nodes. Its namespace enforces the restricted level.
type cluster struct {
	t     *testing.T
	flags []string
}

func startCluster(t *testing.T) cluster {
	dir, store, peer, port, token := t.TempDir(), "http://127.0.0.1:"+freePort(t), "http://127.0.0.1:"+freePort(t), freePort(t), rand.Text()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	encoded, err := x509.MarshalECPrivateKey(key)
	must(t, err)
	write(t, dir+"/key", string(pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: encoded})))
	write(t, dir+"/tokens", token+",admin,admin,system:masters\n")
	serve(t, "etcd --logger zap --log-level error --data-dir %s/etcd --listen-client-urls %[2]s --advertise-client-urls %[2]s --listen-peer-urls %s", dir, store, peer)
	serve(t, "kube-apiserver --etcd-servers %s --bind-address 127.0.0.1 --advertise-address 127.0.0.1 --endpoint-reconciler-type none --secure-port %s "+
		"--cert-dir %[3]s --token-auth-file %[3]s/tokens --service-account-key-file %[3]s/key --service-account-signing-key-file %[3]s/key "+
		"--service-account-issuer e2e --service-cluster-ip-range 10.0.0.0/24 --disable-admission-plugins ServiceAccount", store, port, dir)
	write(t, dir+"/config", "")
	c := cluster{t, []string{
		"--kubeconfig", dir + "/config", "--cache-dir", dir, "--server", "https://127.0.0.1:" + port, "--certificate-authority", dir + "/apiserver.crt",
		"--token", token, "--namespace", "shop", "--warnings-as-errors",
	}}
	testbroker.Eventually(t, "the API server is ready", func() bool { return c.command("", "get", "--raw", "/readyz").Run() == nil })
	c.kubectl(`{apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {pod-security.kubernetes.io/enforce: restricted}}}`, "create", "-f", "-")
	return c
}

func (c cluster) command(input string, args ...string) *exec.Cmd {
	command := exec.Command("kubectl", append(args, c.flags...)...)
	command.Stdin = strings.NewReader("---\n" + input)
	return command
}

func (c cluster) kubectl(input string, args ...string) string {
	c.t.Helper()
	return exits(c.t, 0, c.command(input, args...))
}

// podSpec is the part of a pod that a kubelet would hand to the container runtime.
type podSpec struct {
	SecurityContext struct{ RunAsUser, RunAsGroup int }
	Volumes         []struct {
		Name      string
		ConfigMap struct{ Name string }
	}
	InitContainers, Containers []struct {
		Image           string
		Args            []string
		Env             []struct{ Name, Value string }
		EnvFrom         []struct{ SecretRef struct{ Name string } }
		VolumeMounts    []struct{ Name, MountPath string }
		Ports           []struct{ ContainerPort int }
		LivenessProbe   struct{ HTTPGet struct{ Path string } }
		Resources       struct{ Limits struct{ Memory string } }
		SecurityContext struct {
			AllowPrivilegeEscalation, ReadOnlyRootFilesystem bool
			Capabilities                                     struct{ Drop []string }
		}
	}
}

// admit makes the pod that a controller would: the level is enforced on pods, not on their templates.
func (c cluster) admit(workload, template string) podSpec {
	spec := c.kubectl("", "get", workload, "-o", "jsonpath={"+template+".spec}")
	admitted := c.kubectl(`{apiVersion: v1, kind: Pod, metadata: {generateName: pod-}, spec: `+spec+`}`, "create", "-f", "-", "-o", "jsonpath={.spec}")
	var pod podSpec
	must(c.t, json.Unmarshal([]byte(admitted), &pod))
	return pod
}

// start runs the pod's first container with its own settings, and publishes its port, if it has one, at port.
func (c cluster) start(pod podSpec, port string) (id string) {
	t, container := c.t, append(pod.InitContainers, pod.Containers...)[0]
	security := container.SecurityContext
	args := []string{
		fmt.Sprintf("--user=%d:%d", pod.SecurityContext.RunAsUser, pod.SecurityContext.RunAsGroup),
		fmt.Sprint("--read-only=", security.ReadOnlyRootFilesystem), "--read-only-tmpfs=false",
		"--cap-drop=" + strings.Join(security.Capabilities.Drop, ","), "--memory=" + strings.TrimSuffix(container.Resources.Limits.Memory, "i"),
	}
	if !security.AllowPrivilegeEscalation {
		args = append(args, "--security-opt=no-new-privileges")
	}
	for _, source := range container.EnvFrom {
		for name, value := range decode[map[string][]byte](t, c.kubectl("", "get", "secret", source.SecretRef.Name, "-o", "jsonpath={.data}")) {
			args = append(args, fmt.Sprintf("--env=%s=%s", name, value))
		}
	}
	for _, variable := range container.Env {
		args = append(args, "--env="+variable.Name+"="+variable.Value)
	}
	volumes := t.TempDir()
	for _, volume := range pod.Volumes { // laid out as the kubelet does, behind links
		for name, content := range decode[map[string]string](t, c.kubectl("", "get", "configmap", volume.ConfigMap.Name, "-o", "jsonpath={.data}")) {
			write(t, filepath.Join(volumes, volume.Name, "..data", name), content)
			must(t, syscall.Symlink("..data/"+name, filepath.Join(volumes, volume.Name, name)))
		}
	}
	for _, mount := range container.VolumeMounts {
		args = append(args, "--volume="+filepath.Join(volumes, mount.Name)+":"+mount.MountPath+":ro")
	}
	for _, exposed := range container.Ports {
		args = append(args, fmt.Sprintf("--publish=127.0.0.1:%s:%d", port, exposed.ContainerPort))
	}
	return detach(t, append(append(args, container.Image), container.Args...)...)
}

func TestKubernetes(t *testing.T) {
	b := begin(t)
	c := startCluster(t)
	wantText(t, exits(t, 1, c.command("", "run", "unconfined", "--image", image)), "violates PodSecurity")
	c.kubectl(run(t, "kustomize", "build", "samples/kubernetes"), "apply", "-f", "-")

	b.API(t, "PUT", "vhosts/shop", "{}")
	service := b.User(t, "shop", testbroker.Access{Tags: "management", Configure: "^$", Write: "^$", Read: "^$"})
	for name, login := range map[string]rmq.Config{"sprmq": b.Config("shop"), "billing": service} {
		const set = "--from-literal=" + rmq.EnvPrefix
		c.kubectl("", "create", "secret", "generic", name, set+"MANAGEMENT_URL="+peerURL(b), set+"USERNAME="+login.Username, set+"PASSWORD="+login.Password)
	}

	nightly := c.admit("cronjob/sprmq-drift", ".spec.jobTemplate.spec.template")
	wantExit(t, c.start(nightly, ""), "5")
	waiting := c.start(c.admit("deployment/billing", ".spec.template"), "")
	testbroker.Eventually(t, "the init container says what it waits for", func() bool {
		return strings.Contains(run(t, "podman", "logs", waiting), "missing")
	})
	wantExit(t, c.start(c.admit("job/sprmq-apply", ".spec.template"), ""), "0")
	wantExit(t, waiting, "0")
	wantExit(t, c.start(nightly, ""), "0")

	b.API(t, "DELETE", "queues/shop/billing", "")
	detector, port := c.admit("deployment/sprmq-detector", ".spec.template"), freePort(t)
	prometheus := startPrometheus(t, c.kubectl("", "get", "configmap", "sprmq-alerts", "-o", `jsonpath={.data.alerts\.yaml}`), port)
	awaitPage(t, prometheus, "/api/v1/alerts", "RabbitMQTopologyUnchecked")
	c.start(detector, port)
	awaitPage(t, port, detector.Containers[0].LivenessProbe.HTTPGet.Path, "ok")
	testbroker.Eventually(t, "drift is the only alert", func() bool {
		return !strings.Contains(awaitPage(t, prometheus, "/api/v1/alerts", "RabbitMQTopologyDrift"), "Unchecked")
	})
}

func startPrometheus(t *testing.T, rules, targetPort string) (port string) {
	dir, port := t.TempDir(), freePort(t)
	write(t, dir+"/rules.yaml", rules)
	write(t, dir+"/config.yaml", `{global: {scrape_interval: 1s, evaluation_interval: 1s}, rule_files: [rules.yaml],
		scrape_configs: [{job_name: sprmq, static_configs: [{targets: ["127.0.0.1:`+targetPort+`"]}]}]}`)
	serve(t, "prometheus --config.file %s/config.yaml --storage.tsdb.path %[1]s/data --web.listen-address 127.0.0.1:%s", dir, port)
	return port
}
