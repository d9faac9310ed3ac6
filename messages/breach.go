package messages

// The witnesses of a Breach.
const (
	ByProvenance   = "provenance"
	ByErrors       = "errors"
	BySerialOrders = "serial-orders"
	ByRemount      = "remount"
	ByPowerCut     = "power-cut"
	ByFsck         = "fsck"
)

// Its aspects.
const (
	AspectResult    = "result"
	AspectContents  = "contents"
	AspectType      = "type"
	AspectError     = "error"
	AspectSize      = "size"
	AspectMode      = "mode"
	AspectOwner     = "owner"
	AspectLinks     = "link count"
	AspectAttribute = "attribute"
	AspectEntry     = "entry"
	AspectImage     = "image"
	AspectMount     = "mount"
)

// Missing is its number for a name or an attribute that is not there.
const Missing = -1

// The exceptions under which a witness still judges the rest of a run.
const (
	NoSerialOrder = "no serial order" // so nothing says what the files should hold
	Refusal       = "refusal"         // for lack of space, say, after which writeback may drop data
	NoVerdict     = "no verdict"      // of fsck's
)
