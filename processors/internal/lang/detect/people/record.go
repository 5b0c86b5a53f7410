package people

// Record is what the names of one object, table or group of labels say together. The zero value has no parent.
type Record struct {
	parent Field
	// What its other names show: that it is a person's, that it is someone's who can be reached, and that it has a street.
	personal, reachable, postal bool
}

// Within starts the record of an object that is the value of parent.
func Within(parent Field) Record { return Record{parent: parent} }

// Note takes one of the record's names, and returns the field that its value is to be judged by.
func (r *Record) Note(field Field) Field {
	switch field {
	case personName, birthDate, trait:
		r.personal = true
	case contact:
		r.reachable = true
	case address, street:
		r.reachable, r.postal = true, true
	}
	if r.parent == own {
		return own
	}
	return field
}

// Kind returns the kind of a value, once all the record's names have been noted.
func (r Record) Kind(field Field, value string) Kind {
	switch {
	case field == own && value != "":
		return Own
	case len(value) > longestValue || isStandIn(value):
		return ""
	case r.isPerson(field, value):
		return Person
	case r.isAddress(field, value):
		return Address
	case field == birthDate && isDate(value), field == datePart && r.parent == birthDate && (isDate(value) || len(value) <= len("September")):
		return BirthDate
	}
	return ""
}

func (r Record) isPerson(field Field, value string) bool {
	inName := r.parent == bareName || r.parent == personName || r.parent == roleName
	switch {
	case field == personName, inName && (field == namePart || field == addressPart):
		return readName(value).possible
	case field == roleName:
		name := readName(value)
		return name.capitalised || name.possible && name.commonGiven
	case field == role, field == address && r.parent != thing:
		name := readName(value)
		return name.capitalised && name.full && (field == role || name.commonGiven)
	case field != bareName || r.parent == thing && !r.personal:
		return false
	}
	name := readName(value)
	if r.personal || r.parent == role || r.parent == address {
		return name.capitalised || name.possible && name.commonGiven
	}
	return name.capitalised && (name.full && r.reachable || name.commonGiven && (name.full || r.reachable))
}

func (r Record) isAddress(field Field, value string) bool {
	inAddress := r.parent == address || r.parent == street
	switch field {
	case address:
		return isWholeAddress(value)
	case street:
		return isAddressLine(value)
	case addressPart:
		return inAddress && (isAddressLine(value) || isPostalCode(value))
	case postalCode:
		return (inAddress || r.postal || r.personal) && isPostalCode(value)
	}
	return false
}
