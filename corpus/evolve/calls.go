package evolve

import (
	"math"
	"math/rand/v2"
	"slices"
	"syscall"

	"github.com/fsrace/fsrace/corpus/internal/prog"
	"github.com/fsrace/fsrace/corpus/internal/spec"
	"github.com/fsrace/fsrace/messages"
)

// Some calls are refused only on some files, so it takes this many refusals and no success to give one up.
const maxRefusals = 6

// Quota calls give the last of these if quotas are off.
var refusals = []syscall.Errno{syscall.EOPNOTSUPP, syscall.ENOTTY, syscall.ENOSYS, syscall.ESRCH}

// calls knows how each kind of call has fared on one file system and profile, by name.
type calls map[string]*messages.CallCount

func (c calls) of(name string) *messages.CallCount {
	if c[name] == nil {
		c[name] = &messages.CallCount{}
	}
	return c[name]
}

func (c calls) learn(judged *messages.RunJudged) {
	made := judged.Request.Program.GetCalls()
	for i, result := range judged.Results[:min(len(made), len(judged.Results))] {
		count := c.of(made[i].Name)
		count.Succeeded = count.Succeeded || result >= 0
		if slices.Contains(refusals, syscall.Errno(-result)) {
			count.Refused++
		}
		if lengths := judged.Leads.GetCallRecords(); judged.Request.Goal == messages.Goal_GOAL_SCOUT {
			count.Scouted++
			if result < 0 {
				count.Failed++
			}
			count.Records += uint64(lengthOf(lengths, i, judged.Records))
		}
	}
	if judged.Request.Goal != messages.Goal_GOAL_SCOUT {
		return
	}
	for _, credit := range judged.Leads.GetCredits() {
		if credit.Branches > 0 && int(credit.Call) < len(made) {
			c.of(made[credit.Call].Name).Fruitful++
		}
	}
	for _, seen := range judged.Leads.GetGaps() {
		c.of(made[seen.Victim].Name).Gaps++
	}
}

// lengthOf returns the records of a call's turn. A run that was not complete has none to
// give, and so its calls share the blame.
func lengthOf(lengths []uint32, call int, all uint32) uint32 {
	if call < len(lengths) {
		return lengths[call]
	}
	return all / 16
}

func (c calls) isLacking(s *spec.Syscall) bool {
	return c[s.Name].GetRefused() >= maxRefusals && !c[s.Name].Succeeded
}

// attempts returns how often to make a call in one scene. It takes other ways with other arguments, and
// one that is choosy about those comes again as often as it would fail, which costs little.
func (c calls) attempts(random *rand.Rand, s *spec.Syscall) int {
	const most = 4
	count, attempts := c[s.Name], 1
	for attempts < most && (random.IntN(5) == 0 || random.Uint32N(count.GetScouted()+1) < count.GetFailed()) {
		attempts++
	}
	return attempts
}

// spare takes the calls that cannot succeed out of a target, unless that would leave none.
func (c calls) spare(target *prog.Target) {
	if slices.ContainsFunc(target.Calls, func(s *spec.Syscall) bool { return !c.isLacking(s) }) {
		target.Calls = slices.DeleteFunc(target.Calls, c.isLacking)
		target.Favoured = slices.DeleteFunc(target.Favoured, c.isLacking)
	}
}

// draw chooses a call by how many gaps it has and how often it has brought new code, against its cost. So a rare
// call is as likely as a common one at first, and one that does little soon gives way to those that do much.
func (c calls) draw(random *rand.Rand, from []*spec.Syscall) *spec.Syscall {
	const supposedGaps = 20 // of a call that has not been made
	var all weighted[*spec.Syscall]
	for _, s := range from {
		count := c[s.Name]
		tries := float64(count.GetScouted() + 1)
		yield, gaps := float64(count.GetFruitful()+1)/tries, float64(count.GetGaps()+supposedGaps)/tries
		all.offer(random, s, yield*math.Sqrt(gaps/(overhead+float64(count.GetRecords())/tries)))
	}
	return all.chosen
}
