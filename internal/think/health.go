package think

// Unavailable tells of each model that an agent uses whether it is down or throttling.
func (t *Thinker) Unavailable() map[string]bool {
	unavailable := map[string]bool{}
	for _, a := range t.agents {
		for i, name := range a.Models {
			unavailable[name] = a.chain[i].Throttled()
		}
	}
	return unavailable
}
