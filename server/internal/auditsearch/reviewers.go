package auditsearch

import (
	"context"
	"slices"
	"strings"

	"github.com/paddock/paddock/audit"
	"github.com/paddock/paddock/internal/storage"
)

// maxReviews is how many of a thread's reviews are read for one page of its records.
const maxReviews = 5000

func isApproval(r audit.Record) bool { return r.Decision == "approve" || r.Decision == "edit" }

// grantOf returns the id of the grant that covered a call, or "".
func grantOf(r audit.Record) string {
	rest, granted := strings.CutPrefix(r.Rule, "grant ")
	if id, _, _ := strings.Cut(rest, " "); granted {
		return id
	}
	return ""
}

// findReviewers fills in who allowed the calls of a thread's hits, which are the newest first.
func (s *Search) findReviewers(ctx context.Context, row storage.Thread, hits []Hit) error {
	wasReviewed := func(hit Hit) bool {
		return hit.Record.Event != audit.Review && (isApproval(hit.Record) || grantOf(hit.Record) != "")
	}
	first := slices.IndexFunc(hits, wasReviewed)
	if first < 0 {
		return nil
	}
	links, err := s.DB.LinksBefore(ctx, row.ID, hits[first].Record.Seq, maxReviews, `"event":"review"`)
	s.spent += queryCost + len(links)
	for _, link := range links {
		review, _ := decode(row, link)
		if review.Event != audit.Review || !isApproval(review) || review.Time.Before(row.Created) {
			continue
		}
		for i := range hits {
			hit := &hits[i]
			if review.Seq > hit.Record.Seq || !wasReviewed(*hit) || slices.Contains(hit.AllowedBy, review.User) {
				continue
			}
			// A grant that was revoked and given again has the same id, so only its latest review counts.
			if keyOf(review) == keyOf(hit.Record) || review.Grant != "" && review.Grant == grantOf(hit.Record) && len(hit.AllowedBy) == 0 {
				hit.AllowedBy = slices.Insert(hit.AllowedBy, 0, review.User)
			}
		}
	}
	return err
}
