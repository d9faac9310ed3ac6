package messages

// CampaignIDs returns the id of each campaign.
func CampaignIDs(campaigns []*Campaign) (ids []string) {
	for _, campaign := range campaigns {
		ids = append(ids, campaign.Id)
	}
	return ids
}
