package settings

import "slices"

// takingModes can delete or move messages. apply does when it prunes, decommissions or migrates.
var takingModes = []string{"apply", "destroy", "purge", "replay"}

// IgnoredRestrictions lists the restrictions that are set, and that s.Mode would
// ignore as it deletes or moves messages. Such a run would take more than was meant.
func (s *Settings) IgnoredRestrictions() []Setting {
	if !s.TakesMessages() {
		return nil
	}
	return slices.DeleteFunc(s.Table(), func(setting Setting) bool {
		return !setting.Restricts || setting.UsedBy(s.Mode) || setting.Value.isZero()
	})
}

// TakesMessages reports whether the mode can delete or move messages.
func (s *Settings) TakesMessages() bool { return slices.Contains(takingModes, s.Mode) }
