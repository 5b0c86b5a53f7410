package loader

import (
	"slices"

	"github.com/hookrail/hookrail/bus"
)

const (
	maxOrderWarnings = 50
	// Globs cannot be looked up, so hooks that name tools only by globs are compared in pairs, up to this many.
	maxComparisons = 5_000_000
)

// warnOfOrder warns of hooks that load, and whose order defeats one of them.
func (l *loading) warnOfOrder() {
	var denials, judges, masks hookIndex
	for _, hook := range l.hooks {
		if len(l.config.Warnings) >= maxOrderWarnings || denials.comparisons+judges.comparisons+masks.comparisons > maxComparisons {
			l.warn(hook.source, hook.node, "the order of the hooks was checked only up to here")
			return
		}
		if denial := denials.covering(hook); denial != nil {
			l.warn(hook.source, hook.node, "hook %s is never reached: %s, %s, denies those calls first", hook.info.Name, denial.info.Name, denial.placeFrom(hook))
			continue
		}
		if judge, path := judges.firstSharing(hook, hook.changes(), func(judge *builtHook) []path {
			if hook.Reveals != nil && judge.AsksPerson {
				return nil
			}
			return slices.Concat(judge.Judges, judge.reads())
		}); judge != nil {
			l.warn(hook.source, hook.node, "hook %s changes %s after %s, %s, has judged it; move it above, or the new value goes unjudged",
				hook.info.Name, path, judge.info.Name, judge.placeFrom(hook))
		}
		// Copying a masked value is what a set hook below a mask is for, so only conditions count.
		if mask, path := masks.firstSharing(hook, hook.reads(), func(mask *builtHook) []path { return mask.Masks }); mask != nil {
			l.warn(hook.source, hook.node, "the condition of hook %s reads %s after %s, %s, has masked it; move it above to see the real value",
				hook.info.Name, path, mask.info.Name, mask.placeFrom(hook))
		}
		l.warnOfAbsentMember(hook)
		if hook.AlwaysDenies && hook.step.When == nil && !hook.step.Shadow {
			denials.add(hook)
		}
		if hook.Decides {
			judges.add(hook)
		}
		if hook.Masks != nil && !hook.step.Shadow {
			masks.add(hook)
		}
	}
}

// warnOfAbsentMember is for a rule on models or results that was left at its type's default point, where it reads zero values.
func (l *loading) warnOfAbsentMember(c *builtHook) {
	points := c.step.Selector.Points
	for _, path := range c.reads() {
		if !slices.ContainsFunc(points, func(point bus.Point) bool { return hasMember(point, path[0]) }) {
			l.warn(c.source, c.node, "the condition of hook %s reads %s, which is not part of a call at %s; say with points where the hook should run",
				c.info.Name, path[0], joinPoints(points))
			return
		}
	}
}

func hasMember(point bus.Point, member string) bool {
	switch member {
	case "tool":
		return point.IsTool()
	case "model":
		return point.IsModel()
	case "handoff":
		return point == bus.BeforeHandoff
	case "result":
		return point.IsAfter()
	}
	return true
}
