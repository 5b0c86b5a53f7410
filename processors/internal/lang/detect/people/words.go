package people

var (
	isNoValue = set("n/a none null nil undefined unknown anonymous unassigned redacted hidden tbd todo true false yes no string str text varchar" +
		" int integer number date datetime object any required optional asc desc ascending descending default admin root system")

	isParticle = set("de del della di da das do dos du la le las los van von der den ter ten te zu af av al el bin binti bint ibn ben y e i die pan pani")

	isTitle = set("mr mrs ms miss mx dr prof sir herr frau mme mlle sra")

	// isNotName holds the words of firms, places, teams and sentences.
	isNotName = set("inc llc llp ltd limited gmbh ag plc corp corporation co company group holdings partners associates industries enterprises" +
		" international global solutions systems services service technologies technology tech software labs consulting logistics" +
		" foundation institute university college school academy hospital clinic medical bank insurance capital airlines airways airport" +
		" hotel inn resort restaurant cafe café coffee bakery bistro grill pizza kitchen store shop market supply supplies warehouse" +
		" center centre office headquarters museum library station studio team support department sales marketing engineering desk" +
		" authors contributors developers maintainers project bot user users account customer admin administrator test api app server client" +
		" street avenue road suite the and of for with to is are was not this that your my our enter please hello hi thanks thank dear new" +
		" invalid error example church")

	// isAlsoSurname holds those of isNotName that are names too.
	isAlsoSurname = set("street church kitchen bank co to my new sales")

	// startsPlace holds words that are surnames at the end of a name, and a town's at its start.
	startsPlace = set("north south east west lake port fort mount")

	// isMachineWord holds what stands before an address that is not postal.
	isMachineWord = set("ip mac wallet contract token server host remote local listen bind memory network web")

	isStreetWord = set("street st avenue ave road rd boulevard blvd lane ln drive dr court ct place pl way terrace highway hwy parkway square" +
		" crescent close suite apt apartment flat floor box rue chemin allée calle avenida plaza paseo via viale piazza corso rua travessa" +
		" straße strasse str weg platz ul улица ул")

	// isCommonGiven is evidence where a record gives none, so it leaves out names that are everyday words.
	isCommonGiven = set("aaron abdul adam adrian ahmad ahmed aisha akira alan albert alberto alejandro alex alexander alexandra alexis ali alice alicia" +
		" alison amanda amelia amina amir amit amy ana anders andre andrea andreas andrei andrew angela anita ann anna anne anthony antonio anya" +
		" arjun arthur ashley barbara ben benjamin beth betty bob brandon brenda brian brittany bruce bruno camila carl carla carlos carmen carol" +
		" caroline catherine charles charlie chen chloe chris christina christine christopher claire clara claudia cynthia daniel daniela danielle" +
		" dave david deborah debra denise dennis diana diane diego dmitri donald donna dorothy douglas dylan eduardo edward elena eli elijah" +
		" elizabeth ella ellen emily emma eric erik erin ethan eva evelyn fatima felix fernando francesca francisco gabriel gabriela gary george" +
		" giovanni giulia giuseppe gregory hana hannah hans harry hassan heather helen henry hiroshi hugo ian ibrahim igor ingrid irina isaac" +
		" isabel isabella ivan jack jacob jacqueline james jamie jane janet jason javier jean jeff jeffrey jennifer jeremy jerry jessica jim joan" +
		" joão joe johan john jonas jonathan jorge jose josé joseph joshua joyce juan judith julia julian julie justin karen karl kate katherine" +
		" kathleen kathryn katie kayla keith kelly kenji kenneth kevin kimberly kofi kyle lars larry laura lauren layla leila lena leo li liam" +
		" linda lisa luca lucas lucia lucy luis lukas luke manuel marco marcus margaret maria maría marie mario marta martha martin mary mateo" +
		" matt matthew maya megan mei melissa mia michael michelle miguel mike mira mohamed mohammed monica muhammad nadia nancy natalia natalie" +
		" nathan neha nicholas nicolas nicole nina noah nora olga oliver olivia omar pablo pamela patricia patrick paul paula pedro peter philip" +
		" pierre piotr priya rachel rafael rahul raj ravi raymond rebecca ricardo richard robert roberto roger ronald rosa ruth ryan sam samantha" +
		" samuel sandra sanjay sara sarah scott sean sebastian sergei sergio shannon sharon simon sofia sophia sophie stefan stephanie stephen" +
		" steve steven susan sven takashi teresa thomas tiffany tim timothy todd tom tony tyler valentina vanessa victor vikram vincent vladimir" +
		" walter wei william yuki yusuf zachary zara zoe")
)
