package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/fsrace/fsrace/actors"
	"github.com/fsrace/fsrace/analysis"
)

// findingJSON is a contract: add keys, and never change one. A crash has all the keys of a race.
type findingJSON struct {
	ID           string     `json:"id"`
	FS           string     `json:"fs"`
	Status       string     `json:"status"`
	Functions    []string   `json:"functions"`
	Field        string     `json:"field"`
	HiddenBy     string     `json:"hidden_by"`
	Finding      string     `json:"finding"`
	Evidence     []string   `json:"evidence"`
	Triage       string     `json:"triage"`
	Locations    []string   `json:"locations"`
	AllLocations [][]string `json:"all_locations"`
	Campaign     string     `json:"campaign"`
	RunID        uint64     `json:"run_id"`
	Kind         string     `json:"kind"`
	Title        string     `json:"title"`
}

func printJSON[Row any](w io.Writer, rows []Row) (err error) {
	lines := json.NewEncoder(w)
	for i := 0; err == nil && i < len(rows); i++ {
		err = lines.Encode(rows[i])
	}
	return err
}

func printFindings(w io.Writer, findings actors.Findings, asJSON bool) error {
	if !asJSON {
		return printList(w, findings)
	}
	var rows []findingJSON
	for _, crash := range findings.Crashes {
		rows = append(rows, crashRow(crash))
	}
	for _, race := range findings.Races {
		rows = append(rows, raceRow(race))
	}
	return printJSON(w, rows)
}

func crashRow(c actors.Crash) findingJSON {
	row := findingJSON{
		Kind: "crash", Title: c.Title, ID: c.Id, Finding: c.Id, FS: c.Campaign.Fs, Status: "confirmed",
		Functions: []string{}, Evidence: []string{}, Locations: []string{}, AllLocations: [][]string{},
		Campaign: c.Campaign.Id, RunID: c.Request.GetRunId(),
	}
	if site := analysis.CrashSite(c.Crash); site.File != "" {
		row.Functions, row.Locations = []string{site.Function}, []string{site.Location()}
	}
	return row
}

func raceRow(r analysis.Race) findingJSON {
	row := findingJSON{
		Kind: "data-race", Title: "data race in " + strings.Join(r.Functions, " / "),
		ID: r.Id, FS: r.Fs, Status: r.Status(), Functions: r.Functions, Field: r.Field, HiddenBy: r.HiddenBy,
		Finding: r.Finding, Evidence: []string{}, AllLocations: [][]string{}, Triage: r.Triage.GetVerdict(),
		Locations: []string{r.First.Location(), r.Second.Location()}, Campaign: r.Campaign.Id, RunID: r.RunId,
	}
	for _, lines := range r.CollidedLines {
		row.AllLocations = append(row.AllLocations, strings.Fields(lines))
	}
	for _, evidence := range r.Evidence {
		row.Evidence = append(row.Evidence, evidence.Kind)
	}
	return row
}

func crashLine(c actors.Crash) string {
	return fmt.Sprintf("%s  %s  crash: %s", c.Id, c.Campaign.Fs, strings.Map(printable, c.Title))
}

// printList gives a line to each crash and each finding, and below that one to each of its races.
func printList(w io.Writer, findings actors.Findings) error {
	var list strings.Builder
	for _, c := range findings.Crashes {
		fmt.Fprintln(&list, crashLine(c))
	}
	for _, finding := range analysis.Group(findings.Races) {
		head, reopened := finding[0], ""
		if slices.ContainsFunc(finding, func(r analysis.Race) bool { return r.Shown() && r.Reopens != nil }) {
			reopened = "reopened by a new writer"
		}
		fmt.Fprintf(&list, "%s  %s  %s%s\n", head.Finding, head.Fs, cmp.Or(head.Field, "(unnamed field)"), remarks(analysis.Evidence(head.Race), reopened))
		for _, race := range finding {
			fmt.Fprintf(&list, "    %s  %s%s\n", race.Id, strings.Join(race.Functions, " / "), raceRemarks(race))
		}
	}
	_, err := io.WriteString(w, list.String())
	return err
}

func raceRemarks(race analysis.Race) string {
	var status string
	if !race.Confirmed {
		status = race.Status()
	}
	return remarks(status, hiddenRemark(race.HiddenBy), race.Triage.GetVerdict())
}

func hiddenRemark(rule string) string {
	if rule == "" {
		return ""
	}
	return "hidden by " + rule
}

func remarks(words ...string) string {
	if words = slices.DeleteFunc(words, func(word string) bool { return word == "" }); len(words) == 0 {
		return ""
	}
	return "  [" + strings.Join(words, ", ") + "]"
}

type ruleJSON struct {
	Rule      string `json:"rule"`
	Confirmed int    `json:"confirmed"`
	Predicted int    `json:"predicted"`
	Reason    string `json:"reason"`
}

func printRules(findings actors.Findings, asJSON bool) error {
	confirmed, predicted := map[string]int{}, map[string]int{} // by rule
	for _, race := range findings.Races {
		if race.Confirmed {
			confirmed[race.HiddenBy]++
		} else {
			predicted[race.HiddenBy]++
		}
	}
	var rows []ruleJSON
	for _, rule := range findings.Rules {
		rows = append(rows, ruleJSON{rule.Name, confirmed[rule.Name], predicted[rule.Name], rule.Reason})
	}
	return printRows(rows, asJSON, "RULE\tCONFIRMED\tPREDICTED\tREASON", func(r ruleJSON) string {
		return fmt.Sprintf("%s\t%d\t%d\t%s", r.Rule, r.Confirmed, r.Predicted, r.Reason)
	})
}

// printRows prints JSON Lines, or a table whose cells the header and line part with tabs.
func printRows[Row any](rows []Row, asJSON bool, header string, line func(Row) string) error {
	if asJSON {
		return printJSON(os.Stdout, rows)
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, header)
	for _, row := range rows {
		fmt.Fprintln(table, line(row))
	}
	return table.Flush()
}
