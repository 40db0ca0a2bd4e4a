package main

import "math"

// judge adds the table of targets. One that lacks a figure, as after a skipped peer or a failed turn, is not judged.
func (r *report) judge() {
	verdict := func(name, target string, measured float64, unit string, holds bool) {
		figure, answer := number(measured)+unit, "**no**"
		if math.IsNaN(measured) {
			figure, answer = "not measured", "unknown"
		} else if holds {
			answer = "yes"
		}
		row := r.table("Targets").row(name)
		row.cell("Target", "").Text = target
		row.cell("Measured", "").Text = figure
		row.cell("Holds", "").Text = answer
	}
	atLeast := func(name string, measured, target float64, unit string) {
		verdict(name, "at least "+number(target)+unit, measured, unit, measured >= target)
	}
	under := func(name string, measured, target float64, unit string) {
		verdict(name, "under "+number(target)+unit, measured, unit, measured < target)
	}
	rate := func(system string, sync bool) float64 {
		return r.value(setting{sync, manyCallers}.title(), system, throughput)
	}
	latency := func(system string, sync bool) float64 { return r.value(setting{sync, 1}.title(), system, median) }
	bestRate := func(sync bool) float64 {
		return max(rate(dbosName, sync), rate(queueName, sync), rate(restateName, sync), rate(temporalName, sync))
	}

	atLeast("Turns/s against the best peer, no sync", rate(skillbusName, false)/bestRate(false), 5, "x")
	atLeast("Turns/s against the bare loop, no sync", 100*rate(skillbusName, false)/rate(bareName, false), 100.0/3, "%")
	atLeast("Turns/s against the best peer, sync", rate(skillbusName, true)/bestRate(true), 2.5, "x")
	for _, sync := range []bool{false, true} {
		own, best := latency(skillbusName, sync), min(latency(queueName, sync), latency(restateName, sync), latency(temporalName, sync))
		atLeast("Median of the best peer that dispatches its tools, over skillbus's, "+syncName(sync), best/own, 3, "x")
		atLeast("Median of DBOS with tools in process, over skillbus's, "+syncName(sync), latency(dbosName, sync)/own, 1, "x")
	}
	atLeast("Three agent workers on 30-turn sessions against one on one-turn sessions",
		100*r.value(sessionsTable, spreadRow, throughput)/r.value(sessionsTable, shortRow, throughput), 70, "%")
	under("The agent worker with "+inFlightRow, r.value(inFlightTable, inFlightRow, peakColumn), 300, " MB")
	for _, sync := range []bool{false, true} {
		added := r.value(firstTokenTable, firstTokenRow(sync), median) - r.value(firstTokenTable, directRow, median)
		under("Added to the first streamed token, "+syncName(sync), added, 3, " ms")
	}
}
