package migrate

// The broker limits a consumer by count alone, so the window follows the size of the bodies.
const (
	minWindow   = 4
	maxWindow   = 1024
	windowBytes = 16 << 20
	// waryWindow is for a queue with far more bytes than the bodies so far account for.
	waryWindow = 48
)

// sizes is what a mover knows of the bodies that it has met, and of those to come.
type sizes struct {
	// largest is of the current run of messages and the one before, so that one giant is forgotten.
	largest [2]int
	met     int
	// toCome is an estimate of the bytes still in the queue, or 0.
	toCome int64
	// fixed, if set, is the window whatever comes.
	fixed int
}

func (s *sizes) meet(size int) {
	const run = 2 * maxWindow
	if s.met++; s.met%run == 0 {
		s.largest = [2]int{0, s.largest[0]}
	}
	s.largest[0], s.toCome = max(s.largest[0], size, 1), s.toCome-int64(size)
}

// window is how many messages to ask for, of so many that wait.
func (s *sizes) window(waiting int) int {
	if s.fixed > 0 {
		return s.fixed
	}
	largest := max(s.largest[0], s.largest[1])
	if largest == 0 {
		return minWindow
	}
	window := min(max(windowBytes/largest, minWindow), maxWindow)
	if s.toCome-int64(waiting)*int64(largest) > 2*windowBytes {
		return min(window, waryWindow)
	}
	return window
}
