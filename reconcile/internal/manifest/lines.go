package manifest

import (
	"bytes"
	"slices"
)

// lookBack is how many lines above a fault are searched for the key of a secret.
const lookBack = 500

// lineReader goes through a file once and keeps only its latest lines: a list of all can be many times the file's size.
type lineReader struct {
	rest   []byte
	ended  bool
	number int
	recent [][]byte
}

func newLineReader(file File) *lineReader {
	return &lineReader{rest: bytes.TrimPrefix(file.Content, []byte("\ufeff"))}
}

// upTo gives the lines that end with the one of this number, or nil where there is none. Numbers must not go down.
func (r *lineReader) upTo(number int) [][]byte {
	for r.number < number && !r.ended {
		if len(r.recent) == 2*lookBack {
			r.recent = slices.Delete(r.recent, 0, lookBack)
		}
		line, rest, more := bytes.Cut(r.rest, []byte("\n"))
		r.recent = append(r.recent, line)
		r.rest, r.ended = rest, !more
		r.number++
	}
	if r.number != number {
		return nil
	}
	return r.recent
}
