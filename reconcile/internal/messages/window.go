package messages

// The window follows the size of the bodies, so that the broker does not read far more from disk than the budget lets in.
const (
	minWindow = 4
	// MaxWindow is the most messages that a mover holds unacknowledged under one consumer.
	MaxWindow = 1024
)

// sizes is what a mover knows of the bodies that it has met.
type sizes struct {
	// largest is of the current run of messages and the one before, so that one giant is forgotten.
	largest [2]int
	met     int
	// fixed, if set, is the window whatever comes.
	fixed int
}

func (s *sizes) meet(size int) {
	const run = 2 * MaxWindow
	if s.met++; s.met%run == 0 {
		s.largest = [2]int{0, s.largest[0]}
	}
	s.largest[0] = max(s.largest[0], size, 1)
}

// window is how many messages to ask for, to get about so many bytes.
func (s *sizes) window(bytes int) int {
	if s.fixed > 0 {
		return s.fixed
	}
	largest := max(s.largest[0], s.largest[1])
	if largest == 0 {
		return minWindow
	}
	return min(max(bytes/largest, minWindow), MaxWindow)
}
