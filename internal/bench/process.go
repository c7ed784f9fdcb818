package bench

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"time"
)

// Run times a whole process, which must succeed, and gives its peak memory
// (on Linux; else 0). The peak is sampled, because the figure that the system
// gives at exit includes the memory of the parent.
func Run(command *exec.Cmd) (took time.Duration, peakBytes int64) {
	var log bytes.Buffer
	command.Stderr = &log
	start := time.Now()
	Check(command.Start())
	ended := make(chan error)
	go func() { ended <- command.Wait() }()
	for sample := time.Tick(20 * time.Millisecond); ; {
		select {
		case err := <-ended:
			if err != nil {
				Check(fmt.Errorf("%s: %w\n%s", command, err, &log))
			}
			return time.Since(start), peakBytes
		case <-sample:
			status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", command.Process.Pid))
			_, figure, _ := bytes.Cut(status, []byte("VmHWM:"))
			var kilobytes int64
			_, _ = fmt.Sscan(string(figure), &kilobytes)
			peakBytes = max(peakBytes, kilobytes<<10)
		}
	}
}
