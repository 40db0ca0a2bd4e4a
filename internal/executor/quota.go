package executor

import (
	"time"

	"github.com/skillbus/skillbus/skill"
)

// charge counts the call against its skill's quotas, and returns a refusal if one is used up.
// A call that has begun was counted then.
func (j *job) charge() (*skill.Result, error) {
	quota := j.skill.Quota
	if quota == (skill.Quota{}) || j.begun() {
		return nil, nil
	}
	// The user's own limit comes first, so that one user's refused calls take nothing from the others.
	refusal, err := j.count(quota.PerUserPerDay, 24*time.Hour, "a day for each user", j.Session.App, userID(&j.Call))
	if refusal != nil || err != nil {
		return refusal, err
	}
	return j.count(quota.PerMinute, time.Minute, "a minute")
}

func (j *job) count(limit int, window time.Duration, per string, keys ...string) (*skill.Result, error) {
	if limit == 0 {
		return nil, nil
	}
	counter := j.w.bus.Counter(time.Now(), window, append([]string{"skill", j.skill.Name}, keys...)...)
	total, err := counter.Add(j.w.life, 1)
	if err != nil {
		return nil, err
	}
	if j.charged = append(j.charged, counter); total <= int64(limit) {
		return nil, nil
	}
	refusal := skill.Failure(skill.QuotaExceeded, "the quota of %s, %d %s, is used up", j.skill.Name, limit, per)
	refusal.Suggestion = "It starts anew at " + counter.Ends.UTC().Format(time.RFC3339) + "."
	return &refusal, nil
}

// refund takes back what charge counted.
func (j *job) refund() {
	for _, counter := range j.charged {
		if _, err := counter.Add(j.w.life, -1); err != nil {
			j.warn("a call that did not run counts against its quota", err)
		}
	}
	j.charged = nil
}
