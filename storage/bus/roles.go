package bus

import (
	"fmt"

	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/storage/access"
)

// The streams are in the owner's NATS account. Workers and consumers have an account each, into which only the
// subjects below are imported. Permissions within one account would not do: NATS answers to any subject that a
// request names, and delivers to any that a consumer names, so a stream could be made to store the answer.
//
// deploy/nats.conf says the same to an external server.

// A Role is what a connection may do, and the name of the user who may do just that.
type Role string

// A consumer only reads. A worker also takes runs and hands in their results. Only the owner writes to a journal.
const (
	ConsumerRole Role = "consumer"
	WorkerRole   Role = "worker"
	OwnerRole    Role = "owner"
)

// Reads are the requests that consumers and workers may both make.
var Reads = []string{"$JS.API.STREAM.INFO.>", "$JS.API.STREAM.MSG.GET.>", "$JS.API.DIRECT.GET.>"}

// Pulls are those by which a worker takes messages from the queues of runs.
var Pulls = []string{
	"$JS.API.CONSUMER.INFO." + runStream + ".>",
	"$JS.API.CONSUMER.MSG.NEXT." + runStream + ".>",
	"$JS.ACK." + runStream + ".>",
}

// Results are the subjects on which a worker may publish.
var Results = []string{
	messages.AnyTrace.In(messages.AnyCampaign),
	messages.Finished.In(messages.AnyCampaign),
	messages.Analysed.In(messages.AnyCampaign),
	messages.Failed.In(messages.AnyCampaign),
	workerEntry.In(messages.AnyCampaign),
}

// Watched is what a consumer may subscribe to.
const Watched = "fsrace.>"

// Admit refuses credentials that are too weak for the role. The server would only leave their requests unanswered.
func (r Role) Admit(credentials access.Credentials) error {
	user := Role(credentials.User)
	if user == ConsumerRole && r != ConsumerRole || user == WorkerRole && r == OwnerRole {
		return fmt.Errorf("%w: a %s's credentials are not enough for this command: give --nats-credentials the %s's",
			access.ErrBad, user, r)
	}
	return nil
}
