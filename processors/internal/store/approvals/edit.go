package approvals

import (
	"bytes"
	"errors"
	"slices"
	"strings"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/bus/unstable/rawjson"
	"github.com/hookrail/hookrail/processors/internal/lang/detect"
)

var errMasked = errors.New("a value or a name that holds " + detect.Redacted + " was changed or moved; leave it as it is, or write the real one in its place")

// Merge makes in sent the changes that an approver made to shown, its preview. What they left as it
// was shown keeps its value as sent, so that a mask is never written, and no hook's change is made twice.
func Merge(shown, edited, sent bus.JSON) (bus.JSON, error) {
	kind := rawjson.Kind(edited)
	alike := rawjson.Kind(shown) == kind && rawjson.Kind(sent) == kind
	switch {
	case rawjson.Equal(shown, edited):
		return sent, nil
	case alike && kind == '{':
		return mergeObjects(rawjson.ByName(shown), edited, sent)
	case alike && kind == '[' && len(rawjson.Items(shown)) == len(rawjson.Items(sent)):
		return mergeLists(rawjson.Items(shown), rawjson.Items(edited), rawjson.Items(sent))
	case hasMask(edited):
		return nil, errMasked
	}
	return edited, nil
}

func hasMask(value bus.JSON) bool {
	return bytes.Contains(rawjson.Canonical(value), []byte(detect.Redacted))
}

func mergeObjects(shown map[string]bus.JSON, edited, sent bus.JSON) (bus.JSON, error) {
	merged, sentByName := rawjson.ObjectOf(sent), rawjson.ByName(sent)
	for member := range rawjson.Children(edited) {
		was := shown[member.Name]
		if delete(shown, member.Name); rawjson.Equal(was, member.Value) {
			continue
		}
		value, err := Merge(was, member.Value, sentByName[member.Name])
		if err != nil || strings.Contains(member.Name, detect.Redacted) {
			return nil, errMasked
		}
		merged = merged.With(member.Name, value)
	}
	for removed := range shown {
		if strings.Contains(removed, detect.Redacted) {
			return nil, errMasked
		}
		merged = merged.With(removed, nil)
	}
	return merged.JSON(), nil
}

// mergeLists pairs items by their place. If the length has changed, a masked item must be like exactly one that was shown.
func mergeLists(shown, edited, sent []bus.JSON) (_ bus.JSON, err error) {
	for i, item := range edited {
		switch {
		case len(edited) == len(shown) && hasMoved(item, shown, i):
			err = errMasked
		case len(edited) == len(shown):
			edited[i], err = Merge(shown[i], item, sent[i])
		case hasMask(item):
			edited[i], err = original(item, shown, sent)
		}
		if err != nil {
			return nil, err
		}
	}
	return rawjson.List(edited...), nil
}

// hasMoved reports that a masked item is like one shown in another place, so that it could stand for either.
func hasMoved(item bus.JSON, shown []bus.JSON, place int) bool {
	isLike := func(other bus.JSON) bool { return rawjson.Equal(other, item) }
	return !isLike(shown[place]) && hasMask(item) && slices.ContainsFunc(shown, isLike)
}

func original(item bus.JSON, shown, sent []bus.JSON) (found bus.JSON, _ error) {
	for i := range shown {
		if !rawjson.Equal(shown[i], item) {
			continue
		}
		if found != nil {
			return nil, errMasked
		}
		found = sent[i]
	}
	if found == nil {
		return nil, errMasked
	}
	return found, nil
}
