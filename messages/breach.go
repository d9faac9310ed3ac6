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
