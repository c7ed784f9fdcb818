package settings

import "slices"

// takingModes can delete or move messages. apply does when it prunes, decommissions or migrates.
var takingModes = []string{"apply", "destroy", "purge", "replay"}

// IgnoredRestrictions lists the restrictions that are set, and that s.Mode would
// ignore as it deletes or moves messages. Such a run would take more than was meant.
func (s *Settings) IgnoredRestrictions() []Setting {
	if !slices.Contains(takingModes, s.Mode) {
		return nil
	}
	return slices.DeleteFunc(s.Table(), func(setting Setting) bool {
		return !setting.Restricts || setting.UsedBy(s.Mode) || setting.Value.isZero()
	})
}
