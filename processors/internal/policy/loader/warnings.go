package loader

import (
	"slices"
	"strings"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors"
	"github.com/hookrail/hookrail/processors/internal/hooktype"
	"github.com/hookrail/hookrail/processors/internal/lang/expr"
	"github.com/hookrail/hookrail/processors/internal/lang/match"
)

const (
	maxOrderWarnings = 50
	// Globs cannot be looked up, so hooks that name tools only by globs are compared in pairs, up to this many.
	maxComparisons = 5_000_000
)

// conduct is what a hook does, as far as its place in the chain matters.
type conduct struct {
	*builtHook
	// judges is what its verdict rests on.
	judges []hooktype.Path
	// A mask is not among the changes: it takes nothing past a rule, and its right place is after them.
	changes, masks []hooktype.Path
}

func conductOf(hook *builtHook) *conduct {
	c := &conduct{builtHook: hook}
	if hook.Decides {
		c.judges = slices.Concat(hook.Judges, hook.reads())
	}
	if !hook.step.Shadow {
		c.changes, c.masks = slices.Clone(hook.Reveals), hook.Masks
		for _, write := range hook.Writes {
			c.changes = append(c.changes, write.Path)
		}
	}
	return c
}

// orderCheck holds the hooks seen so far, by the part that they can play in a warning.
type orderCheck struct {
	*loading
	denials, judges, masks hookIndex
	comparisons            int
}

// warnOfOrder warns of hooks that load, and whose order defeats one of them.
func (l *loading) warnOfOrder() {
	check := orderCheck{loading: l, denials: hookIndex{}, judges: hookIndex{}, masks: hookIndex{}}
	for _, hook := range l.hooks {
		if len(l.config.Warnings) >= maxOrderWarnings || check.comparisons > maxComparisons {
			l.warn(hook.node, "the order of the hooks was checked only up to here")
			return
		}
		c := conductOf(hook)
		if denial := check.blocker(c); denial != nil {
			l.warn(c.node, "hook %s is never reached: %s, on line %d, denies those calls first", c.info.Name, denial.info.Name, denial.node.Line)
			continue
		}
		check.warnOfChanges(c)
		l.warnOfAbsentMember(c)
		if c.AlwaysDenies && c.when == nil && !c.step.Shadow {
			check.denials.add(c)
		}
		if len(c.judges) > 0 {
			check.judges.add(c)
		}
		if len(c.masks) > 0 {
			check.masks.add(c)
		}
	}
}

// warnOfAbsentMember is for a rule on models or results that was left at its type's default point, where it reads zero values.
func (l *loading) warnOfAbsentMember(c *conduct) {
	points := c.step.Selector.Points
	for _, path := range c.reads() {
		if !slices.ContainsFunc(points, func(point bus.Point) bool { return hasMember(point, path[0]) }) {
			l.warn(c.node, "the condition of hook %s reads %s, which is not part of a call at %s; say with points where the hook should run",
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

func (o *orderCheck) warnOfChanges(c *conduct) {
	var path string
	if len(c.changes) > 0 {
		if judge := o.first(o.judges, c, func(earlier *conduct, point bus.Point) bool {
			// An approver is meant to see placeholders, and not the values behind them.
			if c.Reveals != nil && earlier.AsksPerson {
				return false
			}
			path = sharedPath(c.changes, earlier.judges, point)
			return path != ""
		}); judge != nil {
			o.warn(c.node, "hook %s changes %s after %s, on line %d, has judged it; move it above, or the new value goes unjudged",
				c.info.Name, path, judge.info.Name, judge.node.Line)
		}
	}
	// Copying a masked value is what a set hook below a mask is for, so only conditions count.
	if len(c.reads()) > 0 {
		if mask := o.first(o.masks, c, func(earlier *conduct, point bus.Point) bool {
			path = sharedPath(c.reads(), earlier.masks, point)
			return path != ""
		}); mask != nil {
			o.warn(c.node, "the condition of hook %s reads %s after %s, on line %d, has masked it; move it above to see the real value",
				c.info.Name, path, mask.info.Name, mask.node.Line)
		}
	}
}

// first returns an earlier hook that can see the same call as c, at a point where clashes holds.
func (o *orderCheck) first(index hookIndex, c *conduct, clashes func(*conduct, bus.Point) bool) *conduct {
	own := &c.step.Selector
	for _, point := range own.Points {
		for _, name := range namesOf(own) {
			for _, earlier := range index.near(point, name) {
				o.comparisons++
				other := &earlier.step.Selector
				if anyOverlap(own.Tenants, other.Tenants) && anyOverlap(own.Agents, other.Agents) &&
					anyOverlap([]string{name}, namesOf(other)) && clashes(earlier, point) {
					return earlier
				}
			}
		}
	}
	return nil
}

// blocker returns one of the earlier denials, if together they take every call that c selects.
func (o *orderCheck) blocker(c *conduct) (blocker *conduct) {
	own := &c.step.Selector
	for _, point := range own.Points {
		for _, name := range namesOf(own) {
			denials := o.denials.near(point, name)
			at := slices.IndexFunc(denials, func(denial *conduct) bool {
				o.comparisons++
				other := &denial.step.Selector
				return covers(other.Tenants, own.Tenants) && covers(other.Agents, own.Agents) && covers(namesOf(other), []string{name})
			})
			if at < 0 {
				return nil
			}
			blocker = denials[at]
		}
	}
	return blocker
}

// sharedPath returns one of own that overlaps one of others, in a part that can change at point.
func sharedPath(own, others [][]string, point bus.Point) string {
	changeable := map[bus.Point]string{bus.BeforeTool: "tool", bus.BeforeModel: "model", bus.BeforeHandoff: "handoff", bus.AfterTool: "result", bus.AfterModel: "result"}[point]
	for _, path := range own {
		if (path[0] == changeable || path[0] == "extra") && slices.ContainsFunc(others, func(other []string) bool { return expr.Overlap(path, other) }) {
			return strings.Join(path, ".")
		}
	}
	return ""
}

// hookIndex finds hooks by their point and their tools or models, so that rules for different tools are never compared.
type hookIndex map[indexKey][]*conduct

type indexKey struct {
	point bus.Point
	name  string
}

// These names stand for the hooks that have a glob, and for all hooks.
const withGlob, withAny = "*", ""

func (index hookIndex) add(c *conduct) {
	for _, point := range c.step.Selector.Points {
		for _, name := range append(slices.Clone(namesOf(&c.step.Selector)), withAny) {
			if strings.Contains(name, "*") {
				name = withGlob
			}
			key := indexKey{point, name}
			if hooks := index[key]; len(hooks) == 0 || hooks[len(hooks)-1] != c {
				index[key] = append(hooks, c)
			}
		}
	}
}

// near returns the hooks that might select a call that name, a glob, selects.
func (index hookIndex) near(point bus.Point, name string) []*conduct {
	if strings.Contains(name, "*") {
		return index[indexKey{point, withAny}]
	}
	return slices.Concat(index[indexKey{point, name}], index[indexKey{point, withGlob}])
}

var everything = []string{"*"}

func orEverything(globs []string) []string {
	if len(globs) == 0 {
		return everything
	}
	return globs
}

func namesOf(selector *processors.Selector) []string {
	if len(selector.Tools) > 0 {
		return selector.Tools
	}
	return orEverything(selector.Models)
}

// covers reports whether wide matches all that narrow does. A star in narrow, taken as a letter, is matched only by a star.
func covers(wide, narrow []string) bool {
	return !slices.ContainsFunc(orEverything(narrow), func(name string) bool {
		return !slices.ContainsFunc(orEverything(wide), func(glob string) bool { return match.Glob(glob, name) })
	})
}

func anyOverlap(these, those []string) bool {
	return slices.ContainsFunc(orEverything(these), func(a string) bool {
		return slices.ContainsFunc(orEverything(those), func(b string) bool { return globsOverlap(a, b) })
	})
}

// globsOverlap reports whether some name matches both. With a star in each, only their ends can disagree.
func globsOverlap(a, b string) bool {
	startA, _, starredA := strings.Cut(a, "*")
	startB, _, starredB := strings.Cut(b, "*")
	if !starredA || !starredB {
		return match.Glob(a, b) || match.Glob(b, a)
	}
	endA, endB := a[strings.LastIndexByte(a, '*')+1:], b[strings.LastIndexByte(b, '*')+1:]
	return (strings.HasPrefix(startA, startB) || strings.HasPrefix(startB, startA)) && (strings.HasSuffix(endA, endB) || strings.HasSuffix(endB, endA))
}
