package channel

// Rooms counts those in memory.
func (d *Desk) Rooms() int {
	d.door.Lock()
	defer d.door.Unlock()
	return len(d.rooms)
}
