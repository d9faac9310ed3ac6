package main

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"testing"
)

func TestACrashIsALineOfJSONWithAllTheKeysOfARace(t *testing.T) {
	var rows []map[string]json.RawMessage
	for line := range strings.Lines(triageFolder(t).run("races", "--json")) {
		rows = append(rows, nil)
		if err := json.Unmarshal([]byte(line), &rows[len(rows)-1]); err != nil || strings.Contains(line, "null") {
			t.Fatalf("%v: %s", err, line)
		}
	}
	crash, race := rows[0], rows[1]
	if string(crash["kind"]) != `"crash"` || string(crash["title"]) != `"hang in demo_sync"` ||
		string(race["kind"]) != `"data-race"` ||
		!slices.Equal(slices.Sorted(maps.Keys(crash)), slices.Sorted(maps.Keys(race))) {
		t.Errorf("got %s", rows)
	}
}
