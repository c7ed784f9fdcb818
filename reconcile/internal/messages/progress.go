package messages

import (
	"log/slog"
	"time"
)

const progressEvery = 2 * time.Second

// progress logs how a long move is getting on.
type progress struct {
	log          *slog.Logger
	title        string
	start, shown time.Time
	moved        int
}

func (p *progress) step(left int) {
	now := time.Now()
	if p.moved++; p.moved == 1 {
		p.start, p.shown = now, now
	}
	if now.Sub(p.shown) < progressEvery {
		return
	}
	p.shown = now
	rate := float64(p.moved) / now.Sub(p.start).Seconds()
	timeLeft := time.Duration(float64(left) / rate * float64(time.Second)).Round(time.Second)
	p.log.Info(p.title, "moved", p.moved, "left", left, "perSecond", int(rate), "timeLeft", timeLeft.String())
}
