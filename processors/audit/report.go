package audit

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

// maxProblems bounds a report's list. Report.ProblemCount counts them all.
const maxProblems = 100

// Report is what verification found.
type Report struct {
	// OK is true if there is no problem.
	OK bool `json:"ok"`
	// Problems starts with the first message that is changed, missing or out of order. It holds at most 100.
	Problems     []Problem `json:"problems"`
	ProblemCount int       `json:"problem_count"`
	// SignaturesChecked is false if no public key was given. Anyone could then have made the checkpoints.
	SignaturesChecked bool `json:"signatures_checked"`

	// First and Last are the sequences checked, and Begins is when the first was
	// stored. What lies before it was removed by retention or not asked for.
	First  uint64    `json:"first"`
	Last   uint64    `json:"last"`
	Begins time.Time `json:"begins,omitzero"`

	Records     int `json:"records"`
	Workers     int `json:"workers"`
	Checkpoints int `json:"checkpoints"`
	// SealedThrough is the last sequence that a checkpoint covers. Unsealed counts the records above it.
	SealedThrough uint64 `json:"sealed_through"`
	Unsealed      int    `json:"unsealed"`
	// Duplicates counts records that a worker stored again after a fault.
	Duplicates int `json:"duplicates"`
	// Awaited counts records that were only just overdue when an export was taken.
	Awaited uint64 `json:"awaited"`
}

// Problem is one finding.
type Problem struct {
	Kind ProblemKind `json:"kind"`
	// Sequence is where in the stream it shows, and Line where in an export.
	Sequence uint64 `json:"sequence,omitzero"`
	Line     int    `json:"line,omitzero"`
	// Record is the id of the record concerned, if it is known.
	Record string `json:"record,omitzero"`
	Detail string `json:"detail"`
}

// ProblemKind says what is wrong.
type ProblemKind string

// The kinds of Problem.
const (
	// Changed is a message that is not as it was sealed or exported.
	Changed ProblemKind = "changed"
	// Missing is a message that the stream once held.
	Missing ProblemKind = "missing"
	// OutOfOrder is a message that stands in another's place, or twice.
	OutOfOrder ProblemKind = "out_of_order"
	// BadCheckpoint is a checkpoint that is damaged, signed by an unknown key, or not chained to the one before.
	BadCheckpoint ProblemKind = "bad_checkpoint"
	// Lost is a record that a worker numbered and that is not there.
	Lost ProblemKind = "lost"
	// NotSealed is a run of messages that should be covered by a checkpoint and is not.
	NotSealed ProblemKind = "not_sealed"
	// Unproven is a stretch of time whose records may be missing, as a server and its worker ended uncleanly together.
	Unproven ProblemKind = "unproven"
)

// rank puts causes before what follows from them: a missing line also shows as a lost record.
func (k ProblemKind) rank() int {
	return slices.Index([]ProblemKind{BadCheckpoint, Lost, NotSealed, Unproven}, k)
}

func (r *Report) add(p Problem) {
	r.ProblemCount++
	i, _ := slices.BinarySearchFunc(r.Problems, p, func(listed, p Problem) int {
		return cmp.Or(cmp.Compare(listed.Kind.rank(), p.Kind.rank()), cmp.Compare(listed.Sequence, p.Sequence), -1)
	})
	r.Problems = slices.Insert(r.Problems, i, p)
	r.Problems = r.Problems[:min(len(r.Problems), maxProblems)]
}

// span names a run of numbers, such as "sequence 4" or "sequences 4 to 9".
func span(noun string, first, last uint64) string {
	if first == last {
		return fmt.Sprintf("%s %d", noun, first)
	}
	return fmt.Sprintf("%ss %d to %d", noun, first, last)
}
