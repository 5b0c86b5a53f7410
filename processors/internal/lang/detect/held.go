package detect

import (
	"strings"

	"github.com/hookrail/hookrail/processors/internal/lang/detect/people"
)

// heldMember is a string that is read only once its object has ended, as the other members say what it is.
type heldMember struct {
	name       string
	start, end int
	field      people.Field
	structural bool // it may be part of a provider's message structure
	unlabelled bool // it is a "value" that came before its object's "name"
	secretData bool // it comes from an inner object, and is a secret if this one is a Kubernetes Secret
}

func (w *walker) begin(object bool) {
	top := &w.open[len(w.open)-1]
	w.open = append(w.open, container{
		object: object, wantsName: object, name: top.member, member: top.member,
		names: len(w.names), held: len(w.held), matches: w.literal.count(),
		secretData: object && top.object && (top.member == "data" || top.member == "stringData"),
	})
	c := &w.open[len(w.open)-1]
	if !object {
		c.field, c.record = top.field, top.record
	} else if top.name != "properties" { // Those of a schema describe a value, and hold none.
		c.record = people.Within(top.field)
	}
}

// hold sets a string aside if the rest of its object may bear on it.
func (w *walker) hold(top *container, s string, start, end int) bool {
	switch top.member {
	case "name", "Name", "key", "Key", "ParameterKey":
		top.label = s[start:end]
	case "kind":
		top.isSecret = (s[start:end] == "Secret" || s[start:end] == "SecretList") && w.scanner.kinds[NamedSecret]
	}
	structural := top.object && top.shape.noteValue(top.member, s[start:end])
	if !structural && !top.secretData && !top.awaitsLabel && top.field == people.None {
		return false
	}
	w.held = append(w.held, heldMember{name: top.member, start: start, end: end, field: top.field, structural: structural, unlabelled: top.awaitsLabel})
	return true
}

func (w *walker) close(s string, level int) {
	c := w.open[len(w.open)-1]
	passedOn := c.held
	for i := c.held; i < len(w.held); i++ {
		h := w.held[i]
		raw, m := s[h.start:h.end], &member{name: h.name}
		if h.unlabelled && !h.secretData && secrecyOf(c.label) != notSecret {
			m.name = c.label
		}
		switch {
		case h.secretData && !c.isSecret && c.name == "items": // The items of a SecretList have no kind of their own.
			w.held[passedOn] = h
			passedOn++
			continue
		case h.secretData:
			if c.isSecret {
				m.kind = NamedSecret
			}
		case h.structural && c.shape.isStructure(c.name, h.name, raw):
			continue
		default:
			if m.kind = w.labelledKind(c.record, h.field, raw); m.kind == "" && c.secretData {
				h.secretData = true
				w.held[passedOn] = h
				passedOn++
				continue
			}
		}
		w.str(s, h.start, h.end, strings.Contains(raw, `\`), m, level)
	}
	if w.literal != nil && c.call.isToolCall(c.name) {
		w.literal.dropToolCall(c.matches)
	}
	if c.renamed {
		w.numberRepeatedNames(s, w.names[c.names:])
	}
	w.open, w.names, w.held = w.open[:len(w.open)-1], w.names[:c.names], w.held[:passedOn]
}

// labelledKind returns the kind that its name gives a value, if that kind is wanted. raw has its JSON escapes.
func (w *walker) labelledKind(record people.Record, field people.Field, raw string) Kind {
	if field == people.None {
		return ""
	}
	if kind := Kind(record.Kind(field, fold(view(unescape(nil, raw))).text)); w.scanner.kinds[kind] {
		return kind
	}
	return ""
}
